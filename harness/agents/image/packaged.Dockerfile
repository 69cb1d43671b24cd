RUN cd /opt/hbench && PATH="/opt/node/bin:$PATH" npm ci --ignore-scripts --no-audit --no-fund
