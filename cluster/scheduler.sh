#!/usr/bin/env bash
# The scheduler of a cluster of several hosts. Its web pages have no TLS, so they stay on loopback.
# Usage: scheduler.sh CERTIFICATES HOST [flags of `dask scheduler`]
set -euo pipefail
source "$(dirname "$0")/tls.sh" "${1-}"
exec dask scheduler --protocol tls --host "${2:?name the address to listen on}" --port 8786 \
    --dashboard-address "127.0.0.1:${DASHBOARD_PORT:-8787}" "${@:3}"
