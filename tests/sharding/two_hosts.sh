#!/usr/bin/env bash
# Runs `mpiexec ARGS...` over two hosts, which are new network namespaces that reach only each other.
# Rank 1 is on the second. Everything ends with this script, since it is the first process of its own.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi
near=192.0.2.1 far=192.0.2.2

mount -t sysfs sysfs /sys
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
printf '127.0.0.1 localhost\n%s near\n%s far\n' $near $far > "$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
hostname near

mkfifo "$folder/ready"
unshare --net --uts --mount sh -c \
    "hostname far; mount -t sysfs sysfs /sys; echo > $folder/ready; exec sleep infinity" &
other=$!
read -r < "$folder/ready"
on_far="nsenter --net --uts --mount --target $other"

ip link add wire type veth peer name wire netns $other
connect() { echo "ip link set lo up; ip address add $1/24 dev wire; ip link set wire up"; }
sh -ec "$(connect $near)"
$on_far sh -ec "$(connect $far)"

# What the launcher calls in place of ssh.
cat > "$folder/ssh" <<END
#!/bin/sh
while [ "\$1" != far ]; do shift; done
shift
exec $on_far sh -c "cd '$PWD'; \$*"
END
chmod +x "$folder/ssh"

mpiexec=$1
shift
if "$mpiexec" --version | grep -q 'Open MPI\|OpenRTE'; then
    options=(--host near:2,far:1 --map-by node:oversubscribe --bind-to none -x PYTHONPATH)
    export PRTE_MCA_plm_ssh_agent="$folder/ssh" OMPI_MCA_plm_rsh_agent="$folder/ssh"
else
    options=(-hosts near,far -launcher ssh -launcher-exec "$folder/ssh")
    export UCX_TLS=tcp,self FI_PROVIDER=tcp # or it finds that the hosts share their memory
fi
status=0
"$mpiexec" "${options[@]}" "$@" || status=$?
echo "$(cat /sys/class/net/wire/statistics/rx_bytes) bytes crossed"
exit $status
