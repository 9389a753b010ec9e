//! Compiles the contracts with protox, so that building needs no protoc.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=ridgeline");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for package in ["v1", "peer"] {
        let mut files = Vec::new();
        for entry in fs::read_dir(format!("ridgeline/{package}"))? {
            files.push(entry?.path());
        }
        files.sort();
        let mut compiler = protox::Compiler::new(["."])?;
        compiler.include_source_info(true).include_imports(true).open_files(files)?;
        // The peer package imports only part of the public one, which must not replace the whole.
        let folder = out.join(package);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("descriptors"), compiler.encode_file_descriptor_set())?;
        let mut methods = Vec::new();
        let (pool, own) = (compiler.descriptor_pool(), format!("ridgeline.{package}"));
        for service in pool.services().filter(|service| service.package_name() == own) {
            let name = service.full_name();
            methods.extend(service.methods().map(|method| format!("/{name}/{}", method.name())));
        }
        fs::write(folder.join("methods.rs"), format!("&{methods:?}"))?;
        tonic_prost_build::configure()
            .out_dir(folder)
            .bytes(".")
            .btree_map(".")
            .build_transport(false)
            .compile_fds(compiler.file_descriptor_set())?;
    }
    Ok(())
}
