# What every toolchain shares: a C and C++ compiler, the libraries that dependencies most often link to, the Python
# that node-gyp runs, and micromamba, which fetches the toolchains and checks each against its channel's checksum.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bzip2 g++ libpq-dev libssl-dev make pkgconf python3 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
 && case "$(uname -m)" in \
      x86_64) platform=linux-64 sum=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;; \
      aarch64) platform=linux-aarch64 sum=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;; \
      *) echo "wgm has toolchains for x86-64 and arm64 only"; false ;; \
    esac \
 && curl -fsSL -o /tmp/micromamba.tar.bz2 "https://conda.anaconda.org/conda-forge/$platform/micromamba-2.9.0-0.tar.bz2" \
 && echo "$sum  /tmp/micromamba.tar.bz2" | sha256sum -c - \
 && mkdir -p /opt/toolchains/bin \
 && tar -xjf /tmp/micromamba.tar.bz2 -C /opt/toolchains --strip-components=1 --no-same-owner bin/micromamba \
 && rm /tmp/micromamba.tar.bz2
