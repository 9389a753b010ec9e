# shellcheck shell=bash
# Installs libraries and tools into .native/, or the folder that NATIVE names. The other scripts
# source it, from the repository's root.

native=${NATIVE:-$PWD/.native}
mkdir -p "$native"
onnx_runtime_version=1.32.0
suffix=so
[[ $(uname) == Darwin ]] && suffix=dylib

say() { echo "setup: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }
is_installed() { [[ -e $1/installed && $(<"$1/installed") == *"$2"* ]]; }

# from_conda_forge FOLDER SPEC...: leaves FOLDER whole, or not at all.
from_conda_forge() {
    local prefix=$native/$1 client
    shift
    is_installed "$prefix" "$*" && return
    say "installing $* from conda-forge into $prefix"
    rm -rf "$prefix"
    if client=$(command -v micromamba || command -v mamba || command -v conda); then
        "$client" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
    else
        with_rattler "$prefix" "$@"
    fi >&2 && echo "$*" >"$prefix/installed" && return
    rm -rf "$prefix"
    return 1
}

with_rattler() {
    if [[ ! -d $native/rattler/rattler ]]; then
        say "there is no conda client: installing py-rattler from PyPI into $native/rattler"
        python3 -m pip install --quiet --target "$native/rattler" py-rattler==0.30.0 || return
    fi
    PYTHONPATH=$native/rattler python3 scripts/conda_install.py "$@"
}

# from_pypi FOLDER SPEC...: makes FOLDER a virtual environment.
from_pypi() {
    local prefix=$native/$1
    shift
    is_installed "$prefix" "$*" && return
    say "installing $* from PyPI into $prefix"
    python3 -m venv --clear "$prefix"
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$prefix/installed"
}

# onnx_runtime_from_pypi FOLDER WHEEL...: keeps the libraries of Microsoft's wheels in FOLDER/lib,
# and their licences in FOLDER/licenses. It leaves FOLDER whole, or as it was.
onnx_runtime_from_pypi() {
    local prefix=$native/$1 wheels=$native/$1.wheels
    shift
    is_installed "$prefix" "$*" && return
    say "installing $* from PyPI into $prefix"
    rm -rf "$wheels"
    # The libraries do not use Python, so the wheel for any version of it will do.
    if ! PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
        --only-binary :all: --python-version 3.12 --target "$wheels" "$@" >&2; then
        rm -rf "$wheels"
        return 1
    fi
    rm -rf "$prefix"
    mkdir -p "$prefix/lib" "$prefix/licenses/onnxruntime"
    mv "$wheels"/onnxruntime/capi/libonnxruntime.* "$prefix/lib/libonnxruntime.$suffix" || return
    mv "$wheels"/onnxruntime/{LICENSE,ThirdPartyNotices.txt} "$prefix/licenses/onnxruntime/" || return
    find "$wheels" -name 'libonnxruntime_providers_*' ! -name '*tensorrt*' -exec mv {} "$prefix/lib/" \;
    find "$wheels" -path '*webgpu*/licenses' -prune -exec mv {} "$prefix/licenses/onnxruntime-ep-webgpu" \;
    rm -r "$wheels"
    echo "$*" >"$prefix/installed"
}
