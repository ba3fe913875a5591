#!/bin/sh
# Takes the place of squads-temporal and its server: two named pipes carry one call at a time to one worker.
hub=$TEMPORAL_ADDRESS
read -r first
case $first in
'{"send"'*)
  printf '{"start"%s\n' "${first#'{"send"'}" >"$hub/calls"
  exec cat "$hub/answers"
  ;;
'{"serve"'*)
  echo '{"ready":{"workers":1}}'
  cat <>"$hub/calls" &
  while read -r line; do
    case $line in '{"finish"'*) printf '{"done"%s\n' "${line#'{"finish"'}" >"$hub/answers" ;; esac
  done
  kill $!
  ;;
*) echo '{"ready":{"workers":1}}' ;;
esac
