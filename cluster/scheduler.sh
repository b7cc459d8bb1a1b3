#!/usr/bin/env bash
# The scheduler of a cluster of several hosts.
# Usage: [DASHBOARD_PORT=8787] scheduler.sh CERTIFICATES HOST [flags of `dask scheduler`]
set -euo pipefail
source "$(dirname "$0")/tls.sh" "${1-}"
source "$(dirname "$0")/private.sh"
exec dask scheduler --protocol tls --host "${2:?name the address to listen on}" --port 8786 \
    "${dashboard[@]}" "${@:3}"
