# Poetry runs on Debian's Python, so the project's own may be of any age.
RUN UV_TOOL_DIR=/opt/toolchains/poetry UV_TOOL_BIN_DIR=/opt/toolchains/bin \
    /opt/toolchains/bin/uv tool install --quiet --no-cache --compile-bytecode --python /usr/bin/python3 'poetry>=2.2,<3'
