#!/usr/bin/env bash
# A cluster on this machine, on loopback only, until Ctrl-C.
# Usage: [PORT=8786] local.sh [flags of `dask worker`, such as --nworkers 2 --memory-limit 4GB]
set -euo pipefail
export DASK_CONFIG="${DASK_CONFIG:-$(dirname "$0")/dask.yaml}"
port=${PORT:-8786}

dask scheduler --host 127.0.0.1 --port "$port" --dashboard-address "127.0.0.1:${DASHBOARD_PORT:-8787}" &
scheduler=$!
dask worker "tcp://127.0.0.1:$port" --host 127.0.0.1 --dashboard-address 127.0.0.1:0 "$@" &
# Workers go first, since they linger if their scheduler has gone.
trap "for own in $! $scheduler; do kill \$own 2>/dev/null && wait \$own || true; done" EXIT
wait -n
