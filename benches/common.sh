# shellcheck shell=bash
# Sourced by the benchmarks that need the packages.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"

# shellcheck disable=SC2034 # The scripts that source this use it.
builds=${CARGO_TARGET_DIR:-$root/target}/release

# Builds everything for release, and installs the packages in `$outside/venv` and `$outside/node_modules`.
install_release_builds() {
  export SQUADS_SHARED_BUILD="--release --bins"
  python_with "$outside/venv" maturin==1.17.3
  with_shared_build "$outside/venv/bin/maturin" build --quiet --release --out "$outside" >&2
  with_shared_build npm pack --loglevel error --pack-destination "$outside" >&2
  "$outside/venv/bin/pip" install --quiet "$outside"/*.whl
  node_with "$outside" "$outside"/*.tgz >&2
}
