# An agent CLI from npm, for a host whose own copy cannot run in the container.
RUN npm install --global --prefix /usr/local --no-audit --no-fund --cache /tmp/npm-cache "@PACKAGE@@@VERSION@" \
 && rm -rf /tmp/npm-cache
