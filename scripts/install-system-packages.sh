#!/bin/sh
# The Debian packages that this repository's tests drive. Run it as root.
set -eu

packages="busybox-static chromium curl docker-registry docker.io git iproute2 iptables make perl"
command -v node >/dev/null || packages="$packages nodejs"
missing=""
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

# The tests start their own engine and registry, so no system daemon may start.
if [ ! -e /usr/sbin/policy-rc.d ]; then
    trap 'rm /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
fi
apt-get update -qq
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
