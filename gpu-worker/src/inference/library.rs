//! Finds the ONNX Runtime library and its WebGPU plug-in, and loads each once.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use ort::environment::{Environment, GlobalThreadPoolOptions};

use super::Failure;

pub(super) const PLUG_IN_VARIABLE: &str = "RIDGELINE_WEBGPU_LIBRARY";
/// A layer of these networks takes about a millisecond, which is too little to share among many.
const MAX_THREADS_A_RUN: usize = 4;

/// Why the library was not loaded.
pub(super) enum Unavailable {
    /// None was named or installed with the program, and the system has none that loads.
    Absent(String),
    Broken(String),
}

/// A process can load the library only once.
static ENVIRONMENT: LazyLock<Result<Environment, Unavailable>> = LazyLock::new(|| {
    let open = |library: PathBuf| -> Result<_, Failure> {
        silence_telemetry();
        let builder = ort::init_from(library)?.with_telemetry(false);
        Ok(builder.with_global_thread_pool(shared_threads()?).build()?)
    };
    match chosen_library() {
        Some(library) => open(library).map_err(|cause| Unavailable::Broken(cause.to_string())),
        None => {
            open(file_name("onnxruntime")).map_err(|cause| Unavailable::Absent(cause.to_string()))
        }
    }
});

/// They sleep between runs, since spinning would take the cores from the scans.
fn shared_threads() -> ort::Result<GlobalThreadPoolOptions> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    GlobalThreadPoolOptions::default()
        .with_inter_threads(1)?
        .with_intra_threads(cores.min(MAX_THREADS_A_RUN))?
        .with_spin_control(false)
}

pub(super) fn environment() -> Result<&'static Environment, &'static Unavailable> {
    ENVIRONMENT.as_ref()
}

/// Loads the plug-in that the variable names, or else the one beside the library.
pub(super) fn load_plug_in(environment: &Environment) -> Result<(), String> {
    static LOADED: OnceLock<Result<(), String>> = OnceLock::new();
    let load = || {
        let beside = || {
            chosen_library()?
                .with_file_name(file_name("onnxruntime_providers_webgpu"))
                .canonicalize()
                .ok()
        };
        let plug_in = named_by(PLUG_IN_VARIABLE).or_else(beside).ok_or_else(|| {
            format!("the plug-in is not beside ONNX Runtime, and {PLUG_IN_VARIABLE} is not set")
        })?;
        environment.register_ep_library("webgpu", plug_in).map_err(|cause| cause.to_string())
    };
    LOADED.get_or_init(load).clone()
}

/// An empty variable counts as unset.
pub(super) fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn chosen_library() -> Option<PathBuf> {
    // An unpacked archive has this folder, and never uses the libraries of the checkout that built it.
    let bundled = || {
        let program = std::env::current_exe().ok()?.canonicalize().ok()?;
        let folder = program.parent()?.parent()?.join("lib/ridgeline");
        folder.is_dir().then(|| folder.join(file_name("onnxruntime")))
    };
    let from_setup =
        || option_env!("RIDGELINE_ORT_LIBRARY").map(Path::new).filter(|path| path.exists());
    named_by("ORT_DYLIB_PATH").or_else(bundled).or_else(|| from_setup().map(PathBuf::from))
}

fn file_name(library: &str) -> PathBuf {
    format!("{DLL_PREFIX}{library}{DLL_SUFFIX}").into()
}

/// Microsoft's builds of ONNX Runtime send telemetry unless a variable is set before they load.
/// Call this before starting any thread.
#[expect(unsafe_code, reason = "the library reads only the environment")]
pub fn silence_telemetry() {
    if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
        // SAFETY: Rust's own readers of the environment take a lock, and no C library is reading it
        // before the program's first thread starts. Later calls find the variable set.
        unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    }
}
