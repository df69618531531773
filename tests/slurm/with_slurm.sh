#!/usr/bin/env bash
# Usage: with_slurm.sh [--accounting] COMMAND...
# Runs a command beside a one-node Slurm, optionally with slurmdbd. Start it in new namespaces, as
# `make slurm` does: the machine's own Slurm is then untouched, and the daemons end with the command.
set -euo pipefail
test $$ = 1 || { echo "Run this through 'make slurm'." >&2; exit 1; }
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir "$state"/{etc,controller,node}
ip link set lo up
# getaddrinfo resolves nothing while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind "$state/etc" /etc/slurm

(umask 077 && head -c 1024 /dev/urandom > "$state/munge.key")
munged --force --socket="$state/munge" --key-file="$state/munge.key" \
  --pid-file="$state/munge.pid" --log-file="$state/munge.log" --seed-file="$state/munge.seed"

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=flatrank
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$state/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
MinJobAge=3600
MpiDefault=none
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
CONF

wait_until() {
  timeout 300 bash -c "until $1; do sleep 1; done" || { tail "$state"/*.log >&2; exit 1; }
}

if test "$1" = --accounting; then
  shift
  database=(--no-defaults --user=root --datadir="$state/database")
  mariadb-install-db "${database[@]}" --skip-test-db > "$state/database.log" 2>&1
  mariadbd "${database[@]}" --socket="$state/database.socket" --bind-address=127.0.0.1 \
    --pid-file="$state/database.pid" >> "$state/database.log" 2>&1 &
  wait_until "test -S '$state/database.socket'"
  mariadb --no-defaults --socket="$state/database.socket" \
    -e "CREATE USER slurm@'127.0.0.1'; GRANT ALL ON slurm_acct_db.* TO slurm@'127.0.0.1'"
  (umask 077 && cat > /etc/slurm/slurmdbd.conf) <<CONF
AuthInfo=socket=$state/munge
DbdHost=localhost
DbdAddr=127.0.0.1
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
LogFile=$state/accounting.log
PidFile=$state/accounting.pid
CONF
  cat >> /etc/slurm/slurm.conf <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=$state/munge
CONF
  slurmdbd
  wait_until "sacctmgr list cluster > /dev/null 2>&1"
fi
slurmctld
slurmd
wait_until "sinfo -h -o %t | grep -qx idle"
"$@"
