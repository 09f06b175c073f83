#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   lint.sh [layers|style|modules|shell|python|lua]...     by default, all of them
set -euo pipefail
shopt -s inherit_errexit

cd "$(dirname "$(realpath "$0")")/.."

# These rules of checkpatch's make sense only inside the kernel.
user_space_exceptions=(
	PREFER_KERNEL_TYPES            # there is no u32,
	PREFER_DEFINED_ATTRIBUTE_MACRO # no __packed or __printf,
	BIT_MACRO                      # no BIT(),
	STRCPY STRNCPY                 # no strscpy()
	SSCANF_TO_KSTRTO               # and no kstrtoint()
	CAMELCASE                      # the C library has PRIu64 and _Atomic
	VOLATILE                       # signal handlers need volatile sig_atomic_t
	LONG_LINE_STRING               # messages stay whole, as it lets printk()'s
	# As kselftest's own do, a macro may define a whole fixture.
	MULTISTATEMENT_MACRO_USE_DO_WHILE MACRO_ARG_REUSE
)

# Trace events are written in a language of macros, with the kernel's own layout for it.
trace_exceptions=(
	COMPLEX_MACRO MACRO_ARG_REUSE MACRO_ARG_UNUSED TRAILING_SEMICOLON
	OPEN_ENDED_LINE PARENTHESIS_ALIGNMENT
)

sources() {
	git ls-files --cached --others --exclude-standard -- "$@"
}

# Prints the files whose first line matches $1; many scripts have no suffix.
scripts() {
	local -a files

	mapfile -t files < <(sources)
	awk -v want="$1" '$0 ~ want { print FILENAME } { nextfile }' "${files[@]}"
}

# Checks the files named on standard input.
checkpatch() {
	local source

	source=$(selftests/vm/kernel.sh source)
	xargs -r -n 8 -P "$(nproc)" "$source/scripts/checkpatch.pl" --no-tree --strict \
		--quiet --terse --no-summary --show-types "$@" --file
}

# Prints the lines of the files from $3 on that match $2, each with the complaint $1.
forbid() {
	local complaint=$1 pattern=$2 status=0
	shift 2

	grep -HnP "$pattern" "$@" | sed "s|\$|   <- $complaint|" || status=$?
	((status == 1))
}

# A transport includes one header of the core, and only reads the public members of a link.
# It calls its struct rds_link "core", whether that is a member or a pointer.
lint_layers() {
	local public='net|id|route|local_map|extra_channel|joins|extended' key='ops|cookie|cpu_is_current'
	local member='\bcore(\.|->)' path='([\w.]|->|\[[^]]*\])*' status=0 transport
	local -a files

	for transport in ib tcp; do
		mapfile -t files < <(sources "net/rds/$transport/*.[ch]")
		forbid 'include only "transport.h" of the core' \
			"^#\s*include\s*\"(?!transport\.h\"|$transport/\w+\.h\")" "${files[@]}" || status=1
		forbid "this member is private to the core" \
			"$member(?!($public|$key)\b)\w" "${files[@]}" || status=1
		forbid "a transport writes no member of the core's link" \
			"$member($public)\b$path(\s*([-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)" "${files[@]}" ||
			status=1
		forbid "a transport writes no member of the core's link" \
			"(WRITE_ONCE\(|\+\+|--)$path$member($public)\b" "${files[@]}" || status=1
		forbid 'call it "core", so that this check can see it' \
			'struct rds_link\b\s*\*?(?!core\b)\w+\b(?!\()' "${files[@]}" || status=1
	done
	mapfile -t files < <(sources net/rds/transport.h 'net/rds/transport/*.h')
	forbid "this header is private to the core" \
		'^#\s*include\s*"(?!(transport/\w+|addr|counters|message|operation|record|wire)\.h")' \
		"${files[@]}" || status=1
	return $status
}

lint_style() {
	local compat=net/rds/compat.h traces='net/*trace*.h' status=0
	local -a sysctls

	mapfile -t sysctls < <(git grep -l 'struct ctl_table ' -- net ":!$compat")
	sources 'net/*.[ch]' 'include/*.h' ":!$compat" ":!$traces" "${sysctls[@]/#/:!}" |
		checkpatch || status=1
	# register_net_sysctl() takes no constant table on older kernels.
	sources "${sysctls[@]}" | checkpatch --ignore=CONST_STRUCT || status=1
	sources "$traces" | checkpatch "${trace_exceptions[@]/#/--ignore=}" || status=1
	# Comparing kernel versions, and standing in for what they lack, is that header's job.
	sources $compat | checkpatch --ignore=LINUX_VERSION_CODE,CONSTANT_COMPARISON \
		--ignore=CONST_STRUCT,MACRO_ARG_UNUSED || status=1
	sources 'lib/*.[ch]' 'tools/*.[ch]' 'examples/*.[ch]' 'selftests/*.[ch]' |
		checkpatch "${user_space_exceptions[@]/#/--ignore=}" || status=1
	return $status
}

# A clean build is silent, so any output fails: also Kbuild's, if it skips sparse.
lint_build() {
	local kernel=$1 folder output status=0
	shift

	folder=$(selftests/vm/kernel.sh "$kernel") || return
	rm -rf "build/lint/$kernel"
	output=$(scripts/build-modules.sh "$folder/build" "build/lint/$kernel" "$@" 2>&1) || status=1
	if [ -n "$output" ]; then
		printf 'on Linux %s:\n%s\n' "$kernel" "$output"
		status=1
	fi
	return $status
}

# Debian's sparse is too old for the headers of 7.3.
lint_modules() {
	local status=0

	lint_build 7.3 W=1 || status=1
	lint_build 6.1 W=1 C=1 || status=1
	return $status
}

lint_shell() {
	{
		scripts '^#!.*sh$'
		sources '*.sh' '*.bash' 'tools/completion/*'
	} | sort -u | xargs shellcheck --external-sources --source-path=SCRIPTDIR
}

lint_python() {
	local script status=0

	# One at a time, since two programs may share a name. Each brings in its modules.
	for script in $(scripts '^#!.*python'); do
		MYPYPATH=selftests /usr/bin/mypy --strict --no-error-summary \
			--cache-dir build/lint/mypy "$script" || status=1
	done
	return $status
}

lint_lua() {
	sources '*.lua' | xargs -r luacheck --quiet --no-color
}

(($#)) || set -- layers style modules shell python lua
failed=()
for check; do
	echo "lint: $check"
	"lint_$check" || failed+=("$check")
done
if ((${#failed[@]})); then
	echo "lint failed: ${failed[*]}"
	exit 1
fi
echo "lint: clean"
