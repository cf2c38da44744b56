# Sourced by the other scripts: installs the dependencies and builds.
#
#   TILEWRIGHT_ENV        an existing environment with the packages of environment.txt, or `system`
#   TILEWRIGHT_LINT_ENV   the same for linters.txt
#   TILEWRIGHT_BUILD_DIR  the build folder; one that is configured already is left as it is

root=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
build=${TILEWRIGHT_BUILD_DIR:-$root/build}
environment=${TILEWRIGHT_ENV:-$root/build-tools/environment}
[[ $environment != system ]] || environment=
[[ $build == /* ]] || build=$PWD/$build

say() { echo "tilewright: $*" >&2; }

fail() {
  say "$*"
  exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  tail -n 60 <<<"$output" >&2
  return 1
}

# with_progress ACTIVITY COMMAND...: as `quietly`, but says every ten seconds that it is still at
# work, with the percentage that Ninja or Make has reached.
with_progress() {
  local log status=0
  log=$(mktemp)
  (
    set -o pipefail
    NINJA_STATUS='[%p] ' "${@:2}" 2>&1 </dev/null | tee "$log" | report_progress "$1"
  ) || status=$?
  ((status == 0)) || tail -n 60 "$log" >&2
  rm -f "$log"
  return $status
}

report_progress() {
  local line reached='' start=$SECONDS due=$((SECONDS + 10))
  while read -r -t 1 line || (($? > 128)); do
    [[ $line =~ ^\[\ *([0-9]+%)\] ]] && reached=" ${BASH_REMATCH[1]} after"
    ((SECONDS >= due)) || continue
    say "$1:$reached $((SECONDS - start)) s"
    due=$((SECONDS + 10))
  done
}

# exclusively FOLDER COMMAND...: one process at a time works in FOLDER.
exclusively() {
  mkdir -p "$1"
  (
    flock 9
    "${@:2}" 9>&-
  ) 9>"$1/.lock"
}

# create_with_python LIST PREFIX: pip brings rattler, a library that installs conda packages.
create_with_python() {
  local installer=$root/build-tools/installer python=python3
  if ! python3 -m pip --version &>/dev/null; then
    python3 -m venv "$installer/venv" ||
      fail "this needs Python 3.10 or later with pip or venv (apt install python3-venv)"
    python=$installer/venv/bin/python
  fi
  "$python" -m pip install --upgrade --only-binary :all: --target "$installer" 'py-rattler==0.28.*' &&
    PYTHONPATH=$installer RATTLER_CACHE_DIR=$installer/cache \
      "$python" "$root/scripts/install_packages.py" "$1" "$2"
}

# install_packages LIST PREFIX: makes PREFIX hold the packages of LIST, unless it does.
install_packages() {
  cmp -s "$1" "$2/packages.txt" && return
  local tool create=(create_with_python "$1" "$2")
  if tool=$(command -v micromamba || command -v mamba || command -v conda); then
    create=("$tool" create --yes --prefix "$2" --override-channels --channel conda-forge --file "$1")
  fi
  say "installing the packages of scripts/${1##*/} from conda-forge"
  rm -rf "$2"
  with_progress installing "${create[@]}" ||
    fail "could not install the packages; docs/installing.md shows how to use the system's"
  cp "$1" "$2/packages.txt"
}

# Puts the environment's tools first on PATH.
use_environment() {
  if [[ -z ${TILEWRIGHT_ENV:-} ]]; then
    exclusively "$root/build-tools" install_packages "$root/scripts/environment.txt" "$environment"
  fi
  [[ -d $environment ]] || return 0
  export PATH=$environment/bin:$PATH CMAKE_PREFIX_PATH=$environment
  export VK_LAYER_PATH=$environment/share/vulkan/explicit_layer.d
}

# Makes the folder `linters` hold the packages of linters.txt.
use_linters() {
  linters=${TILEWRIGHT_LINT_ENV:-$root/build-tools/linters}
  [[ -n ${TILEWRIGHT_LINT_ENV:-} ]] ||
    exclusively "$root/build-tools" install_packages "$root/scripts/linters.txt" "$linters"
}

configure() {
  [[ -f $build/build.ninja || -f $build/Makefile ]] && return
  say "building in $build; the first time takes several minutes"
  rm -f "$build/CMakeCache.txt"
  if [[ -d $environment ]]; then
    quietly cmake -S "$root" -B "$build" -G Ninja -DCMAKE_CXX_COMPILER="$environment/bin/g++" \
      -DPython_EXECUTABLE="$environment/bin/python" -DTILEWRIGHT_WERROR=ON ||
      fail "could not configure the build"
  else
    local output
    output=$(cmake -S "$root" -B "$build" 2>&1 </dev/null) || {
      grep -A 2 -m 1 'CMake Error' <<<"$output" >&2
      fail "install the system packages of docs/installing.md, or unset TILEWRIGHT_ENV"
    }
    sed -n 's/^-- Leaving out/tilewright: leaving out/p' <<<"$output" >&2
  fi
}

configure_and_build() {
  configure
  with_progress building cmake --build "$build" --parallel "$(nproc)" --target "$@" ||
    fail "the build failed"
}

# build_targets TARGET...
build_targets() {
  use_environment
  exclusively "$build" configure_and_build "$@"
}

# run_steps PREFIX 'STEP...' [STEP...]: runs the function PREFIX_STEP for each chosen step, or else
# for all of them, and goes on after a failure.
run_steps() {
  local prefix=$1 all=$2 chosen=${*:3} step status=0
  for step in $chosen; do
    [[ " $all " == *" $step "* ]] || fail "there is no step '$step'; there are: $all"
  done
  for step in ${chosen:-$all}; do
    if ("${prefix}_$step"); then echo "$step: passed"; else echo "$step: FAILED" && status=1; fi
  done
  return $status
}
