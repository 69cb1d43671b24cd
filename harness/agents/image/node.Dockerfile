COPY --from=node:26-slim /usr/local/ /opt/node/
