# SPDX-License-Identifier: GPL-2.0

%global about %{expand:
RDS gives programs reliable, ordered datagrams between hosts over InfiniBand,
RoCE or TCP, and remote reads, writes and atomics.}
%global folders PREFIX=%{_prefix} LIBDIR=%{_libdir} DOCDIR=%{_datadir}/doc/%{name}-tools
%global yaml_license (GPL-2.0-only WITH Linux-syscall-note OR BSD-3-Clause)
%global hook /usr/lib/kernel/install.d/39-rds-linux.install

Name:           rds-linux
Version:        1.0.0
Release:        1%{?dist}
Summary:        Reliable Datagram Sockets
License:        GPL-2.0-only AND GPL-2.0-only WITH Linux-syscall-note AND MIT AND %{yaml_license}
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc, make, libmnl-devel, util-linux

%description %{about}

%package dkms
Summary:        Reliable Datagram Sockets - kernel modules, built by DKMS
License:        GPL-2.0-only AND GPL-2.0-only WITH Linux-syscall-note
BuildArch:      noarch
Requires:       dkms >= 3.0
Requires(preun): dkms >= 3.0
Recommends:     openssl, %{name}-tools

%description dkms %{about}

This package has the source of rds, rds_rdma and rds_tcp for Linux 6.1 and
later. While it is installed, modprobe prefers them to the kernel's own. DKMS
needs the headers of each kernel that it is to build them for.

%package tools
Summary:        Reliable Datagram Sockets - tools and manual
License:        GPL-2.0-only AND MIT AND %{yaml_license}
Conflicts:      rds-tools

%description tools %{about}

This package has rds-ping, rds-stress, rds-info, rds-ctl and the manual.

%package -n librds
Summary:        Reliable Datagram Sockets - shared library
License:        MIT

%description -n librds %{about}

This library packs and unpacks its socket options and control messages.

%package -n librds-devel
Summary:        Reliable Datagram Sockets - headers and static library
# The modules' headers have the syscall note, and only the man page is under the plain GPL.
License:        MIT AND GPL-2.0-only WITH Linux-syscall-note AND GPL-2.0-only
Requires:       librds%{?_isa} = %{version}-%{release}

%description -n librds-devel %{about}

This package has what is needed to compile a program with librds, or against
the modules' own headers.

%prep
%setup -q

%build
%set_build_flags
%make_build tools

%install
%make_install %{folders}
# rpm looks only in executable files for the libraries that a package provides.
chmod 755 %{buildroot}%{_libdir}/librds.so.*.*
scripts/dkms/stage.sh %{buildroot} %{version} %{hook}

%posttrans dkms
# In an upgrade, the old package's modules are removed after the new one is unpacked, and both
# may have the same version. So the build waits for the end of the transaction. By then any
# headers that come in the same transaction are there too.
/usr/lib/rds-linux/dkms-install

%preun dkms
if [ -n "$(dkms status -m %{name} -v %{version})" ]; then
	dkms remove -m %{name} -v %{version} --all
fi

%post -n librds -p /sbin/ldconfig

%postun -n librds -p /sbin/ldconfig

%files dkms
%license COPYING
/usr/src/%{name}-%{version}
/usr/lib/rds-linux
/usr/share/dkms/modules_to_force_install/rds-linux.force
%{hook}

%files tools
%license COPYING COPYING.MIT
%{_bindir}/rds-*
%{_datadir}/bash-completion/completions/rds-*
%{_datadir}/rds-linux
%doc %{_datadir}/doc/%{name}-tools
%{_mandir}/man[178]/*

%files -n librds
%license %{_datadir}/licenses/librds
%{_libdir}/librds.so.1*

%files -n librds-devel
%license COPYING
%{_includedir}/rds.h
%{_includedir}/linux/rds_*.h
%{_libdir}/librds.a
%{_libdir}/librds.so
%{_libdir}/pkgconfig/librds.pc
%{_mandir}/man3/*
