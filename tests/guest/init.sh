#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It makes the host's file system the root, read-only, and runs /run/exchange/command.
set -e
/bin/busybox --install -s /bin
while read -r module; do
    insmod "/modules/$module" 2>/dev/null || true # some are for processors that QEMU does not emulate
done </modules/order

share="trans=virtio,version=9p2000.L,msize=512000"
mount -t 9p -o "$share,ro,cache=loose" host /host
mount -t proc none /host/proc
mount -t sysfs none /host/sys
mount -t devtmpfs none /host/dev
mkdir /host/dev/shm /host/dev/pts
mount -t devpts none /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
for folder in dev/shm run; do
    mount -t tmpfs none "/host/$folder"
done
mkdir /host/run/exchange
mount -t 9p -o "$share" exchange /host/run/exchange
cp /bin/busybox /host/run/
cp -r /nfs-server /host/run/

# The checkout or the build may be below /tmp, which the guest needs for itself.
mount -t tmpfs none /tmp
while read -r folder; do
    mkdir -p "$folder"
    mount -o bind "/host$folder" "$folder"
done </host/run/exchange/kept-in-tmp
mount -o move /tmp /host/tmp

mount -o bind /host/dev/null /host/proc/kallsyms # libfabric reads it all when it starts, which is slow here
hostname guest
stty -onlcr
exec switch_root /host /bin/bash -c '
    bash /run/exchange/command
    echo $? >/run/exchange/status
    stty drain onlcr
    echo 0 >/proc/sys/kernel/printk
    /run/busybox poweroff -f'
