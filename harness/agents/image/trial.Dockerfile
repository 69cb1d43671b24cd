COPY hbench/ /opt/hbench/
ENTRYPOINT ["bash", "/opt/hbench/entrypoint.sh"]
