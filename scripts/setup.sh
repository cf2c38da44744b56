# Sourced by the other scripts: installs the dependencies and builds.
#
#   TILEWRIGHT_ENV        an existing environment with the packages of environment.txt
#   TILEWRIGHT_LINT_ENV   the same for linters.txt
#   TILEWRIGHT_BUILD_DIR  the build folder; one that is configured already is left as it is

root=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
build=${TILEWRIGHT_BUILD_DIR:-$root/build}
environment=${TILEWRIGHT_ENV:-$root/build-tools/environment}
[[ $build == /* ]] || build=$PWD/$build

say() { echo "tilewright: $*" >&2; }

fail() {
  say "$*"
  exit 1
}

conda_tool() { command -v micromamba || command -v mamba || command -v conda; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  tail -n 60 <<<"$output" >&2
  return 1
}

# exclusively FOLDER COMMAND...: one process at a time works in FOLDER.
exclusively() {
  mkdir -p "$1"
  (
    flock 9
    "${@:2}" 9>&-
  ) 9>"$1/.lock"
}

# install_packages LIST PREFIX: makes PREFIX hold the packages of LIST, unless it does.
install_packages() {
  cmp -s "$1" "$2/packages.txt" && return
  local tool
  tool=$(conda_tool) || fail "install micromamba, mamba or conda, and put it on PATH"
  say "installing the packages of scripts/${1##*/} from conda-forge"
  rm -rf "$2"
  quietly "$tool" create --yes --prefix "$2" --override-channels --channel conda-forge --file "$1" ||
    fail "could not install the packages"
  cp "$1" "$2/packages.txt"
}

# Puts the environment's tools first on PATH. With no conda tool, the system's have to do.
use_environment() {
  if [[ -z ${TILEWRIGHT_ENV:-} ]] && conda_tool >/dev/null; then
    exclusively "$root/build-tools" install_packages "$root/scripts/environment.txt" "$environment"
  fi
  [[ -d $environment ]] || return 0
  export PATH=$environment/bin:$PATH CMAKE_PREFIX_PATH=$environment
  export VK_LAYER_PATH=$environment/share/vulkan/explicit_layer.d
}

configure() {
  [[ -f $build/build.ninja || -f $build/Makefile ]] && return
  say "building in $build; the first time takes a few minutes"
  rm -f "$build/CMakeCache.txt"
  if [[ -d $environment ]]; then
    quietly cmake -S "$root" -B "$build" -G Ninja -DCMAKE_CXX_COMPILER="$environment/bin/g++" \
      -DPython_EXECUTABLE="$environment/bin/python" -DTILEWRIGHT_WERROR=ON ||
      fail "could not configure the build"
  else
    local output
    output=$(cmake -S "$root" -B "$build" 2>&1 </dev/null) || {
      grep -A 2 -m 1 'CMake Error' <<<"$output" >&2
      fail "install micromamba, mamba or conda, or else the system packages in docs/installing.md"
    }
    sed -n 's/^-- Leaving out/tilewright: leaving out/p' <<<"$output" >&2
  fi
}

configure_and_build() {
  configure
  quietly cmake --build "$build" --parallel "$(nproc)" --target "$@" || fail "the build failed"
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
