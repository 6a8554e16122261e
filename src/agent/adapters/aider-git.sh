#!/bin/sh
# The git that aider calls. aider writes no file that git ignores, and stages each file that it creates. The probe's
# file, STOP and the manifest are ignored, so here git knows nothing of .wgm/.
case "$1 $2" in
  'check-ignore '*.wgm/*) exit 1 ;;
  'add '*.wgm/*) exit 0 ;;
esac
exec git "$@"
