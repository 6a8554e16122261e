# aider needs Python 3.12 or older and Debian trixie has 3.13, so rattler fetches one from conda-forge.
# Debian's Python is here only to run rattler, and leaves again unless another layer needs it.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --mark-auto python3-pip \
 && python3 -m pip install --no-cache-dir --target /tmp/aider py-rattler==0.28.0 uv \
 && PYTHONPATH=/tmp/aider XDG_CACHE_HOME=/tmp/aider/cache python3 -c "import asyncio, rattler; \
packages = asyncio.run(rattler.solve(['conda-forge'], ['python=3.12'], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(packages, '/opt/aider', show_progress=False))" \
 && version="@VERSION@" \
 && /tmp/aider/bin/uv pip install --no-cache --compile-bytecode --python /opt/aider/bin/python "aider-chat${version:+==$version}" \
 && ln -s /opt/aider/bin/aider /usr/local/bin/aider \
 && apt-get autoremove -y --purge -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false \
 && rm -rf /tmp/aider /var/lib/apt/lists/*
