# Make Dask use the settings and the certificates, and refuse any connection without TLS.
# Usage, in bash: source tls.sh CERTIFICATES
certificates=$(cd "${1:?name the folder of certificates}" && pwd) || return
export DASK_CONFIG="${DASK_CONFIG:-$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/dask.yaml}"
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$certificates/ca.pem"
export DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT="$certificates/scheduler.pem"
export DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY="$certificates/scheduler.key"
export DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT="$certificates/worker.pem"
export DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY="$certificates/worker.key"
export DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT="$certificates/client.pem"
export DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY="$certificates/client.key"
unset certificates
