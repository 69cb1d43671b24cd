FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl socat \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /work
