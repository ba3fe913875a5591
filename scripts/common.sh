# shellcheck shell=bash
# Sourced by the scripts that test the packages. It moves to the checkout's root and makes `$outside`,
# a temporary folder that is not in it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$PWD
outside=$(mktemp -d)
trap 'rm -rf -- "$outside"' EXIT
mkdir -p "$outside/home" "$outside/bin" target/packages
for tool in sh env git node; do ln -s "$(command -v "$tool")" "$outside/bin/"; done

# Runs a command with no keys, an empty home and a bare PATH.
clean() {
  env -i HOME="$outside/home" PATH="$outside/bin" LANG=C.UTF-8 "$@"
}

# Runs a packaging tool on the build that the Rust tests use.
with_shared_build() {
  env SQUADS_CARGO="${CARGO:-cargo}" CARGO="$root/scripts/cargo-shared" "$@"
}

# Makes a Python environment in $1 that holds nothing but what pip installs from the other arguments.
python_with() {
  "${PYTHON:-python3}" -m venv "$1"
  "$1/bin/pip" install --quiet "${@:2}"
}

# Makes a Node project in $1 that holds nothing but what npm installs from the other arguments.
node_with() {
  mkdir -p "$1"
  echo '{ "private": true, "type": "module" }' >"$1/package.json"
  (cd "$1" && npm install --no-audit --no-fund --loglevel error "${@:2}")
}
