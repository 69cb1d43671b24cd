COPY --from=node:24-slim /usr/local/ /opt/node/
