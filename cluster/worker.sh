#!/usr/bin/env bash
# A worker of a cluster of several hosts. Its web pages have no TLS, so they stay on loopback.
# Usage: worker.sh CERTIFICATES tls://HOST:8786 [flags of `dask worker`]
set -euo pipefail
source "$(dirname "$0")/tls.sh" "${1-}"
exec dask worker "${2:?name the scheduler}" --protocol tls --dashboard-address 127.0.0.1:0 "${@:3}"
