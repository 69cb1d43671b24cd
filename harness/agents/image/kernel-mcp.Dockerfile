COPY --from=oven/bun:1.3.3 /usr/local/bin/bun /opt/node/bin/bun
RUN apt-get update && apt-get install --yes --no-install-recommends redis-server && rm -rf /var/lib/apt/lists/*
RUN . /opt/hbench/server-settings.sh && export PATH="/opt/node/bin:$PATH" \
    && git init --quiet /opt/server && cd /opt/server \
    && git fetch --quiet --depth 1 -- "$SERVER_REPOSITORY" "$SERVER_REF" && git checkout --quiet FETCH_HEAD \
    && bun install --frozen-lockfile && bun run build
