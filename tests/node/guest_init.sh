#!/bin/sh
# Process 1 of the guest, and of no other machine. /mnt has this file, the kubelet and its settings.
[ $$ = 1 ] || { echo "this runs only as the init of the tests' guest" >&2; exit 2; }
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
trap "busybox poweroff -f" EXIT  # or a kernel panic would bury the error

mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /dev/shm /etc/cni/net.d
mount --make-rshared /
modprobe -a overlay veth virtio_net
busybox hostname localhost
echo "127.0.0.1 localhost" >/etc/hosts
: >/etc/resolv.conf
echo 00000000000000000000000000000001 >/etc/machine-id

ip link set lo up
ip link set eth0 up
ip address add 10.96.0.15/24 dev eth0
ip route add default via 10.96.0.2
# The emulator takes pods for neighbours, so no address has to be translated.
echo 1 >/proc/sys/net/ipv4/conf/eth0/proxy_arp
echo 0 >/proc/sys/net/ipv4/neigh/eth0/proxy_delay
cp /mnt/cni.json /etc/cni/net.d/pods.conflist

containerd --config /mnt/containerd.toml &
until ctr version >/dev/null 2>&1; do sleep 1; done
ctr --namespace k8s.io images import /mnt/busybox.tar
if [ -e /mnt/image.tar ]; then # guest_images.py says why its files come on a disk
  ctr --namespace k8s.io images import /mnt/image.tar
  mount -o ro /dev/vdc "$(dirname /var/lib/containerd/*.overlayfs/snapshots/*/fs/placeholder)"
fi
/mnt/kubelet --config /mnt/kubelet.json --kubeconfig /mnt/kubeconfig &
wait $!
