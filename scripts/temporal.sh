# shellcheck shell=bash
# Sourced by the scripts that need a Temporal server. It builds squads-temporal and puts it on PATH, and starts a
# dev server on loopback at `$address`. That server, and each process in `$started`, ends with the script.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cargo=${CARGO:-cargo}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
"$cargo" build --quiet --locked --manifest-path squads-temporal/Cargo.toml
ln -s "$CARGO_TARGET_DIR/debug/squads-temporal" "$outside/bin/"

PATH=$PATH:$root/target/temporal/bin
command -v temporal >/dev/null || micromamba create --yes --quiet --prefix target/temporal --channel conda-forge temporalio-cli
ln -s "$(command -v temporal)" "$outside/bin/"
PATH=$outside/bin:$PATH

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
address=127.0.0.1:$port
env -i HOME="$outside/home" "$outside/bin/temporal" server start-dev --headless --ip 127.0.0.1 --port "$port" \
  >"$outside/server.log" 2>&1 &
started=($!)
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf -- "$outside"' EXIT

until clean temporal --address "$address" task-queue describe --task-queue squads >/dev/null 2>&1; do
  kill -0 "${started[0]}" || { cat "$outside/server.log"; exit 1; }
  sleep 0.5
done
