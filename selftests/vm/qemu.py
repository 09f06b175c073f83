# SPDX-License-Identifier: GPL-2.0
"""QEMU's command line, and the choice between KVM and emulation."""

import os
import shutil
import subprocess
from pathlib import Path

from . import Failure
from .stage import Stage

# Some CPU features are turned off. With ERMS and FSRM, the guest's memcpy would be emulated a byte
# at a time. QEMU 7.2's CMPXCHG16B can fill EFLAGS with garbage, which ends in a double fault.
TCG = ["-accel", "tcg", "-cpu", "max,-la57,-pcid,-erms,-fsrm,-cx16"]
KVM = ["-accel", "kvm", "-cpu", "host"]
# With these options, a nanosecond of the guest's CPU time is one instruction.
COUNTING = [*TCG, "-icount", "shift=0"]

# Under QEMU 7.2 a boot can hang when one CPU patches the kernel's code while the other runs it.
# So the second CPU starts later, when most of the patching is over.
KERNEL_OPTIONS = "console=ttyS0 mitigations=off nokaslr panic=-1 no_timer_check maxcpus=1"
# Lock statistics would slow every test, so the benchmark turns them on for itself.
CHECKING_OPTIONS = "kmemleak=on kunit.enable=1 kunit.autorun=1 printk.time=1 lockdep.lock_stat=0"
# The KUnit adapter in net/rds/test/adapter.c needs bounce buffers. Forcing them affects no other
# device, because plain Soft-RoCE and virtio do no DMA mapping.
KUNIT_SWIOTLB = "2048,force,track_hiwater"
KVM_BOOT_SECONDS = 10


def program() -> Path:
    path = shutil.which("qemu-system-x86_64")
    if not path:
        raise Failure("QEMU is not installed; `make setup` installs it")
    return Path(path)


def machine(stage: Stage, accelerator: list[str], cpus: int = 1,
            ipv6: bool = True, swiotlb: str = KUNIT_SWIOTLB) -> list[str]:
    """Returns the command for a machine with a kernel and no devices. It dies with this process."""
    options = KERNEL_OPTIONS
    if stage.checking:
        options += f" {CHECKING_OPTIONS} swiotlb={swiotlb}"
    if not ipv6:
        options += " ipv6.disable=1"
    return ["setpriv", "--pdeathsig", "KILL", str(program()), *accelerator,
            # The default board computes its PCI interrupts in ACPI code, which
            # the checking kernel takes minutes to interpret.
            "-machine", "q35",
            "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
            "-m", "2048" if stage.checking else "1536", "-smp", str(cpus),
            "-kernel", str(stage.image), "-append", options]


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def share(tag: str, folder: Path, writable: bool = False) -> list[str]:
    return ["-virtfs", f"local,path={escaped(folder)},mount_tag={tag},security_model=none,"
            f"multidevs=remap,readonly={'off' if writable else 'on'}"]


def serial(name: str, backend: str) -> list[str]:
    return ["-chardev", f"{backend},id={name}", "-serial", f"chardev:{name}"]


def network(number: int, cable: int, side: str) -> list[str]:
    """Returns the options for a network card that is connected to the socket `cable`.

    Mergeable receive buffers are off so that the driver uses no page pool. With one, the Soft-RoCE
    of Linux 7.3 can deadlock.
    """
    return ["-netdev", f"stream,id=cable{number},server=off,addr.type=fd,addr.str={cable}",
            "-device", f"virtio-net-pci,netdev=cable{number},mac=52:54:00:00:0{number}:0{side},"
                       "rx_queue_size=1024,romfile=,mrg_rxbuf=off,host_mtu=9000"]


def kvm_boots(stage: Stage) -> bool:
    """Tries to boot with KVM, because some nested hosts offer /dev/kvm but cannot run a kernel."""
    try:
        result = subprocess.run([*machine(stage, KVM), "-serial", "stdio"], capture_output=True,
                                stdin=subprocess.DEVNULL, timeout=KVM_BOOT_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    # With no disk and no initramfs, this is as far as a healthy kernel gets.
    return b"Unable to mount root fs" in result.stdout


def fastest(stage: Stage) -> list[str]:
    # /dev/kvm can exist even though the CPU has no virtualisation support.
    cpu_flags = set(Path("/proc/cpuinfo").read_text().split())
    if not (cpu_flags & {"vmx", "svm"} and os.access("/dev/kvm", os.R_OK | os.W_OK)):
        return TCG
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    verdict = stage.kernel_folder.parent / f"accelerator-{boot}"
    if not verdict.exists():
        print("trying whether KVM works")
        verdict.write_text("kvm" if kvm_boots(stage) else "tcg")
    return KVM if verdict.read_text() == "kvm" else TCG
