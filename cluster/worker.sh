#!/usr/bin/env bash
# A worker of a cluster of several hosts.
# Usage: worker.sh CERTIFICATES tls://HOST:8786 [flags of `dask worker`]
set -euo pipefail
source "$(dirname "$0")/tls.sh" "${1-}"
source "$(dirname "$0")/private.sh"
exec dask worker "${2:?name the scheduler}" --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0 \
    "${@:3}"
