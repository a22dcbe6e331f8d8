# Builds and installs the C library, the command and the Fortran module. See docs/c.md.
#
#   make [FEATURES=-hip,-gateway]
#   make install [PREFIX=/usr/local] [LIBDIR=lib] [DESTDIR=]
#   make uninstall, with the same folders
#
# `make install` runs cargo only if `make` has not, or its work is out of date.

PREFIX ?= /usr/local
LIBDIR ?= lib
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
STRIP ?= strip

absolute = $(if $(filter /%,$(firstword $1)),$1,$2/$1)
prefix := $(call absolute,$(patsubst ~/%,$(HOME)/%,$(PREFIX)),$(CURDIR))
libdir := $(call absolute,$(LIBDIR),$(prefix))
root := $(DESTDIR)$(prefix)
lib := $(DESTDIR)$(libdir)

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
major := $(firstword $(subst ., ,$(version)))
soname := libwharf.so.$(major)
shared := libwharf.so.$(version)
# What Rust's standard library needs of the C runtime, beyond what the compiler links anyway.
system_libraries := -lpthread -ldl -lm -lrt -lutil

build := $(CARGO_TARGET_DIR)$(addprefix /,$(CARGO_BUILD_TARGET))/release
products := $(addprefix $(build)/,libwharf.a libwharf_dropin.so libwharf_run.so wharf)
headers := $(notdir $(wildcard capi/include/*.h capi/include/*.hpp))
fortran := wharf.f90 wharf_arrays.c
templates := pkgconfig/wharf.pc cmake/wharf/wharfConfig.cmake cmake/wharf/wharfConfigVersion.cmake

# The stamp holds the features of the last build, which last until others are given.
stamp := $(build)/.make-features
built_features := $(shell cat "$(stamp)" 2>/dev/null)
FEATURES ?= $(built_features)
comma := ,
asked := $(subst $(comma), ,$(FEATURES))
# A feature with a minus sign is left out. Cargo can only leave out all the default ones, so the rest are named.
left_out := $(patsubst -%,%,$(filter -%,$(asked)))
kept := $(filter-out -% $(left_out),$(if $(left_out),cuda hip gateway) $(asked))
features := $(if $(left_out),--no-default-features) $(addprefix --features=libwharf/,$(kept)) \
	$(foreach backend,$(filter cuda hip,$(kept)),--features=wharf-cli/$(backend),wharf-dropin/$(backend),wharf-run/$(backend))
installed_headers := $(filter-out $(left_out:%=wharf_%.h),$(headers))

.PHONY: all install uninstall always
.DELETE_ON_ERROR:

all: $(build)/$(shared)

# `make` always asks cargo. `make install` may be run by a user who has none.
sources := Cargo.toml Cargo.lock $(dir $(wildcard */Cargo.toml))
changed := $(shell find $(sources) $(products) -name target -prune -o -newer "$(stamp)" -print 2>&1)
ifneq ($(filter-out install,$(or $(MAKECMDGOALS),all))$(changed),)
$(stamp): always
else ifneq ($(strip $(FEATURES)),$(strip $(built_features)))
$(stamp): always
endif

# Naming the two libraries gives them the features of a plain `cargo build`, whose work this shares.
$(stamp):
	$(CARGO) build --locked --release --target-dir "$(CARGO_TARGET_DIR)" \
		-p libwharf -p wharf-dropin -p wharf-run -p wharf-cli -p wharf -p wharf-capi $(features)
	@printf '%s\n' "$(FEATURES)" >$@

# Cargo's own libwharf.so has no SONAME, so that programs run against it where it lies. This one
# has, and stays mapped after a dlclose for the reason that capi/lib/build.rs gives.
$(build)/$(shared): $(stamp) capi/packaging/exports.map
	$(CC) -shared $(LDFLAGS) -o $@ -Wl,-soname,$(soname),--version-script=capi/packaging/exports.map \
		-Wl,--gc-sections,-z,defs,-z,nodelete,-z,relro,-z,now,-z,noexecstack \
		-Wl,--whole-archive $(build)/libwharf.a -Wl,--no-whole-archive,--as-needed $(system_libraries)

install: $(build)/$(shared)
	mkdir -p "$(root)/bin" "$(root)/include" "$(root)/libexec/wharf" "$(root)/share/wharf/fortran" \
		"$(root)/share/licenses/wharf" "$(lib)/pkgconfig" "$(lib)/cmake/wharf"
	install -s --strip-program=$(STRIP) $(build)/wharf "$(root)/bin"
	install -s --strip-program=$(STRIP) $(build)/$(shared) $(build)/libwharf_dropin.so "$(lib)"
	install -s --strip-program=$(STRIP) $(build)/libwharf_run.so "$(root)/libexec/wharf"
	ln -sf $(shared) "$(lib)/$(soname)"
	ln -sf $(soname) "$(lib)/libwharf.so"
	install -m 644 $(build)/libwharf.a "$(lib)"
	install -m 644 $(addprefix capi/include/,$(installed_headers)) "$(root)/include"
	install -m 644 $(addprefix capi/fortran/,$(fortran)) "$(root)/share/wharf/fortran"
	install -m 644 LICENSE-APACHE LICENSE-MIT "$(root)/share/licenses/wharf"
	for file in $(templates); do \
		sed -e 's|@PREFIX@|$(prefix)|' -e 's|@LIBDIR@|$(libdir)|' \
			-e 's|^libdir=$(prefix)/|libdir=$${prefix}/|' \
			-e 's|@VERSION@|$(version)|' -e 's|@MAJOR@|$(major)|' \
			-e 's|@SYSTEM_LIBRARIES@|$(system_libraries)|' \
			"capi/packaging/$${file##*/}.in" >"$(lib)/$$file" && chmod 644 "$(lib)/$$file" || exit; \
	done

uninstall:
	rm -f "$(root)/bin/wharf" $(foreach file,$(headers),"$(root)/include/$(file)") \
		$(foreach file,$(shared) $(soname) libwharf.so libwharf.a libwharf_dropin.so,"$(lib)/$(file)") \
		"$(lib)/pkgconfig/wharf.pc"
	rm -rf "$(root)/libexec/wharf" "$(root)/share/wharf" "$(root)/share/licenses/wharf" "$(lib)/cmake/wharf"
