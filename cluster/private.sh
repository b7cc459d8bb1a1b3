# Keep a scheduler or a worker from the other users of its host. Sets `dashboard` to the scheduler's flags.
# Usage, in bash: source private.sh

# Dask imports from its scratch folder, and its usual one belongs to whichever user made it first.
TMPDIR=${TMPDIR:-/tmp}/tensormill-dask-$UID
mkdir -m 700 "$TMPDIR" 2>/dev/null || true
if [ -L "$TMPDIR" ] || [ ! -d "$TMPDIR" ] || [ ! -O "$TMPDIR" ] || ! chmod 700 "$TMPDIR"; then
    echo "cannot make $TMPDIR a folder of your own: set TMPDIR to another place" >&2
    return 1
fi
export TMPDIR

# Dask's web pages ask for no certificate, so none is served unless the dashboard is asked for.
export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'
dashboard=(--dashboard --dashboard-address "127.0.0.1:${DASHBOARD_PORT:-0}")
if [ -z "${DASHBOARD_PORT-}" ]; then
    export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='[]'
    dashboard[0]=--no-dashboard
fi
