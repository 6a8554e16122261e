# One language's toolchain. conda-forge lacks some patch releases, so the nearest may stand in, and wgm then says so.
RUN prefix=/opt/toolchains/@NAME@ \
 && fetch() { /opt/toolchains/micromamba create --yes --no-rc --override-channels --channel conda-forge \
      --ssl-verify "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" --root-prefix /tmp/mamba --prefix "$prefix" "$1" @WITH@; } \
 && { fetch '@WANTED@' || { fetch '@NEAREST@' && touch "$prefix/stand-in"; }; } \
 && for program in @PROGRAMS@; do ln -s "$prefix/bin/$program" /opt/toolchains/bin/; done \
 && cd "$prefix" \
 && rm -rf /tmp/mamba /root/.cache /root/.conda conda-meta share/doc share/man go/test lib/rustlib/*/lib/librustc-*_rt.*
