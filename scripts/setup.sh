# Sourced by the other scripts: installs what is missing, and puts the virtual environment on PATH.
# They set `extras` (for pip) and `wants_browser` first.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

missing_packages() {
    local wanted=(libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,render0,shape0,shm0,sync1,util1,xfixes0,xkb1}
        libxkbcommon-x11-0 libx11-xcb1 libegl1 libgl1 libfontconfig1 libdbus-1-3 libglib2.0-0 libvulkan1)
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null || compgen -G '/etc/vulkan/icd.d/*.json' >/dev/null ||
        [ -n "${VK_DRIVER_FILES:-}" ] || wanted+=(mesa-vulkan-drivers)
    [ -n "$(find /usr/share/fonts -name '*.[ot]tf' -print -quit 2>/dev/null)" ] || wanted+=(fonts-dejavu-core)
    "$python" -c 'import ensurepip' 2>/dev/null || wanted+=("$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')")
    if [ -n "$wants_browser" ] && [ -z "${GPUPROF_BROWSER:-}$(type -P chromium chromium-browser google-chrome microsoft-edge)" ]; then
        if grep -q '^ID=ubuntu' /etc/os-release; then wanted+=(chromium-browser); else wanted+=(chromium); fi
    fi
    if [ -n "$wants_browser" ]; then
        type -P Xvfb >/dev/null || wanted+=(xvfb)
        type -P npm >/dev/null || wanted+=(npm)
        type -P ssh >/dev/null || wanted+=(openssh-client)
        [ -x /usr/sbin/sshd ] || wanted+=(openssh-server)
        type -P initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || wanted+=(postgresql)
    fi
    for package in "${wanted[@]}"; do
        # Newer releases add t64 to some names.
        [[ $(dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null) == *'ok installed'* ]] || echo "$package"
    done
}

install_system_packages() {
    command -v apt-get >/dev/null || return 0
    local missing sudo=() answer=y
    missing=$(missing_packages | xargs)
    [ -n "$missing" ] || return 0
    echo "These system packages are missing: $missing"
    if [ "$(id -u)" != 0 ]; then
        sudo=(sudo)
        [ -n "${CI:-}" ] || read -r -p "Install them with sudo apt-get? [y/N] " answer || answer=n
    fi
    if [[ $answer != [yY]* ]]; then
        echo "Going on without them."
        return 0
    fi
    "${sudo[@]}" apt-get update -qq
    # shellcheck disable=SC2086
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

python=
for candidate in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$candidate
        break
    fi
done
if [ -z "$python" ]; then
    echo "gpuprof needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
    exit 2
fi

install_system_packages
export PATH="$root/.venv/bin:$root/.venv/Scripts:$PATH"
stamp="$root/.venv/installed$extras"
if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    echo "Installing gpuprof in .venv"
    [ -e "$root/.venv/pyvenv.cfg" ] || "$python" -m venv "$root/.venv"
    python -m pip install --quiet --editable "$root$extras"
    python -m pip install --quiet --only-binary wgpudawn --editable "${root}[dawn]" 2>/dev/null ||
        echo "Dawn could not be installed, as when it has no wheel for this system. Going on without --adapter dawn."
    # An editable install has no bytecode. Where Python may not write any, each worker would compile the package again.
    python -m compileall -q "$root/gpuprof"
    cp "$root/pyproject.toml" "$stamp"
fi
