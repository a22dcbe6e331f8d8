//! What the shim declares, against AMD's real headers and libraries.
//!
//! The shim's `api.rs` is parsed, so nothing in it can go unchecked: each item becomes assertions in
//! C. The exception is the table of hipBLAS, whose header no package of the CI machine carries.

use std::fs;
use std::process::Command;

use syn::parse::{ParseStream, Parser};
use syn::{
    Expr, Fields, FnArg, Ident, Item, Lit, PointerMutability, ReturnType, Signature, Token, Type,
    braced, parenthesized,
};
use wharf::{Status, Wharf};
use wharf_tests::Standin;

use crate::{assert_fails, config, rocm};

const API: &str = include_str!("../../../shim-hip/src/api.rs");

const PRELUDE: &str = r#"
#include <stddef.h>
#include "headers.h"
#include <hipblas-common/hipblas-common.h>
#include <hipsparse/hipsparse.h>
#include <hsa/hsa_ext_amd.h>
#define SAME(a, b) __builtin_types_compatible_p(a, b)
typedef void (*StreamCallback)(hipStream_t, unsigned, void *);
typedef void *(*Allocator)(size_t);
typedef void *hipblasHandle_t;
"#;

/// The functions of a `functions!` table, and its name.
fn table(input: ParseStream<'_>) -> syn::Result<(Ident, Vec<Signature>)> {
    input.call(syn::Attribute::parse_outer)?;
    let (_, name, _): (Token![struct], Ident, Token![;]) =
        (input.parse()?, input.parse()?, input.parse()?);
    let mut functions = Vec::new();
    while input.parse::<Option<Ident>>()?.is_some() {
        let group;
        braced!(group in input);
        while let Some(function) = group.parse::<Option<Ident>>()? {
            let parameters;
            parenthesized!(parameters in group);
            let parameters =
                parameters.parse_terminated(<FnArg as syn::parse::Parse>::parse, Token![,])?;
            let (result, _): (ReturnType, Token![;]) = (group.parse()?, group.parse()?);
            functions.push(syn::parse_quote!(fn #function(#parameters) #result));
        }
    }
    Ok((name, functions))
}

fn in_c(rust: &Type) -> String {
    match rust {
        Type::Ptr(pointer) => {
            let constant = matches!(pointer.mutability, PointerMutability::Const(_));
            format!("{}{} *", in_c(&pointer.elem), if constant { " const" } else { "" })
        }
        Type::Array(array) => format!("__typeof__({}[{}])", in_c(&array.elem), number(&array.len)),
        Type::Path(path) => {
            match path.path.require_ident().expect("a plain name").to_string().as_str() {
                "u32" | "c_uint" => "unsigned",
                "c_ulonglong" => "unsigned long long",
                "u64" => "uint64_t",
                "usize" => "size_t",
                "f32" => "float",
                other => other.strip_prefix("c_").unwrap_or(other),
            }
            .into()
        }
        _ => panic!("a type has no form in C"),
    }
}

fn number(value: &Expr) -> &str {
    match value {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_digits(),
        _ => panic!("a value is not a plain number"),
    }
}

fn assertion(condition: &str) -> String {
    format!("_Static_assert({condition}, \"\");\n")
}

fn check_function(function: &Signature) -> String {
    let parameter = |parameter: &FnArg| match parameter {
        FnArg::Typed(parameter) => in_c(&parameter.ty),
        FnArg::Receiver(_) => panic!("a C function has no self"),
    };
    let parameters = function.inputs.iter().map(parameter).reduce(|all, next| all + ", " + &next);
    let result = match &function.output {
        ReturnType::Default => "unsigned".into(),
        ReturnType::Type(_, result) => in_c(result),
    };
    let (name, parameters) = (&function.ident, parameters.unwrap_or("void".into()));
    assertion(&format!("SAME(__typeof__({name}), {result} ({parameters}))"))
}

/// `repr(C)` lays a struct out as C does the same fields.
fn check_struct(name: &Ident, fields: &Fields) -> String {
    let (mut members, mut checks) = (String::new(), String::new());
    let ours = format!("struct our_{name}");
    for field in fields {
        let member = syn::ext::IdentExt::unraw(field.ident.as_ref().expect("fields have names"));
        members += &format!("{} {member}; ", in_c(&field.ty));
        if !member.to_string().starts_with('_') {
            checks +=
                &assertion(&format!("offsetof({ours}, {member}) == offsetof({name}, {member})"));
            checks += &assertion(&format!(
                "SAME({}, __typeof__((({name} *)0)->{member}))",
                in_c(&field.ty)
            ));
        }
    }
    let whole = format!("sizeof({ours}) == sizeof({name}) && _Alignof({ours}) == _Alignof({name})");
    format!("{ours} {{ {members}}};\n{checks}{}", assertion(&whole))
}

fn check_item(item: &Item) -> String {
    match item {
        Item::Use(_) | Item::Impl(_) => String::new(),
        Item::Type(alias) => {
            assert_eq!(in_c(&alias.ty), "void *");
            assertion(&format!("sizeof(&*({})0) == sizeof(void *)", alias.ident))
        }
        Item::Const(constant) => {
            assertion(&format!("(size_t){} == {}", constant.ident, number(&constant.expr)))
        }
        Item::Struct(layout) => {
            assert!(layout.attrs.iter().any(|attribute| attribute.path().is_ident("repr")));
            check_struct(&layout.ident, &layout.fields)
        }
        Item::Mod(module) => {
            let test = if module.ident == "rocm5" { "==" } else { ">" };
            let checks: String =
                module.content.iter().flat_map(|(_, items)| items).map(check_item).collect();
            format!("#if HIP_VERSION_MAJOR {test} 5\n{checks}#endif\n")
        }
        Item::Macro(call) => match table.parse2(call.mac.tokens.clone()).expect("a table") {
            (name, _) if name == "Blas" => String::new(),
            (_, functions) => functions.iter().map(check_function).collect(),
        },
        _ => panic!("api.rs has a kind of item that is not checked"),
    }
}

fn items(source: &str) -> Vec<Item> {
    syn::parse_file(source).expect("api.rs is Rust").items
}

/// Compiles the checks of some declarations against a version's headers.
fn compare(source: &str, version: u32) -> Result<(), String> {
    let file = tempfile::Builder::new().suffix(".c").tempfile().expect("there is room for a file");
    let checks: String = items(source).iter().map(check_item).collect();
    fs::write(&file, format!("{PRELUDE}{checks}")).expect("the file is written");
    let mut cc = Command::new("cc");
    cc.args(["-fsyntax-only", "-w", "-I", concat!(env!("CARGO_MANIFEST_DIR"), "/standin/hip")]);
    // Only one version has the header of each library.
    for version in [version, 5, 7] {
        cc.arg("-I").arg(rocm(version).join("include"));
    }
    let output = cc.arg(file.path()).output().expect("there is a C compiler");
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn every_signature_constant_and_layout_is_that_of_the_headers() {
    for version in [5, 7] {
        compare(API, version).unwrap_or_else(|errors| panic!("ROCm {version}:\n{errors}"));
    }
}

#[test]
fn a_slip_in_any_kind_of_declaration_is_noticed() {
    for (right, wrong) in [
        ("HIP_LAUNCH_PARAM_END: usize = 3", "HIP_LAUNCH_PARAM_END: usize = 0"),
        ("hipMemoryTypeHost: u32 = 1", "hipMemoryTypeHost: u32 = 0"),
        ("_board: [c_int; 3]", "_board: [c_int; 2]"),
        ("isManaged: c_int", "isManaged: f32"),
        ("dst_pitch: usize", "dst_pitch: c_uint"),
        ("hipsparseCreate(handle: *mut ", "hipsparseCreate(handle: "),
    ] {
        let errors = compare(&API.replace(right, wrong), 7).expect_err(wrong);
        assert!(errors.to_lowercase().contains("static assert"), "{errors}");
    }
}

#[test]
fn the_real_libraries_have_every_function_and_no_device() {
    let runtime = |item| match item {
        Item::Macro(call) => {
            table.parse2(call.mac.tokens).ok().filter(|(name, _)| name == "Api" || name == "Hsa")
        }
        _ => None,
    };
    let tables: Vec<_> = items(API).into_iter().filter_map(runtime).collect();
    assert_eq!(tables.len(), 2);
    let functions: Vec<_> = tables.into_iter().flat_map(|(_, functions)| functions).collect();
    for (version, answer, absent) in [
        (5, "hipInit gave 101 (hipErrorInvalidDevice)", &["hipGetDevicePropertiesR0000"][..]),
        (6, "hipInit gave 100 (hipErrorNoDevice)", &[]),
    ] {
        let root = rocm(version);
        let machine = Standin::no_driver().env("ROCM_PATH", &root.to_string_lossy());
        machine.env("ROCR_VISIBLE_DEVICES", "").run(|_| {
            assert_fails(Wharf::with_config(&config()), Status::NoDevice, answer);
            // SAFETY: the shim has loaded this library for good, and no symbol is used.
            let missing: Vec<_> = unsafe {
                let library =
                    libloading::Library::new(root.join(format!("lib/libamdhip64.so.{version}")));
                let library = library.expect("the library loads");
                let names = functions.iter().map(|function| function.ident.to_string());
                names.filter(|name| library.get::<*const ()>(name).is_err()).collect()
            };
            assert_eq!(missing, absent);
            Ok(())
        });
    }
}
