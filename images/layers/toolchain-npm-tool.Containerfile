# A Node package manager, at the version that the project asks for.
RUN PATH="/opt/toolchains/bin:$PATH" npm install --global --force --prefix /opt/toolchains --no-audit --no-fund \
      --cache /tmp/npm-cache '@PACKAGE@' \
 && rm -rf /tmp/npm-cache /tmp/node-compile-cache
