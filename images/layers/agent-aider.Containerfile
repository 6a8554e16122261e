# aider needs Python 3.12 or older and Debian trixie has 3.13, so uv fetches one.
RUN curl -fsSL -o /tmp/uv.sh https://astral.sh/uv/install.sh \
 && UV_UNMANAGED_INSTALL=/tmp/uv sh /tmp/uv.sh \
 && version="@VERSION@" \
 && UV_PYTHON_INSTALL_DIR=/opt/aider/python UV_TOOL_DIR=/opt/aider/tool UV_TOOL_BIN_DIR=/usr/local/bin \
    /tmp/uv/uv tool install --no-cache --compile-bytecode --python 3.12 "aider-chat${version:+==$version}" \
 && rm -rf /tmp/uv /tmp/uv.sh
