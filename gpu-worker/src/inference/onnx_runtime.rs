//! Inference with the ONNX Runtime library, which is loaded when the program runs.

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::session::Session;
use ort::value::TensorRef;

use super::batcher::Batcher;
use super::{Device, Failure};
use crate::models::SMALLEST_NETWORK;

const WEBGPU_PROVIDER: &str = "WebGpuExecutionProvider";

/// A process can load the library only once.
static ENVIRONMENT: LazyLock<Result<Environment, String>> =
    LazyLock::new(|| open().map_err(|cause| cause.to_string()));

fn open() -> Result<Environment, Failure> {
    silence_telemetry();
    let installed =
        option_env!("RIDGELINE_ORT_LIBRARY").map(PathBuf::from).filter(|path| path.exists());
    let library = (std::env::var_os("ORT_DYLIB_PATH").map(PathBuf::from).or(installed))
        .unwrap_or_else(|| {
            format!("{}onnxruntime{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX)
                .into()
        });
    let environment = ort::init_from(library)?.with_telemetry(false).build()?;
    if let Some(plug_in) = std::env::var_os("RIDGELINE_WEBGPU_LIBRARY") {
        environment.register_ep_library("webgpu", plug_in)?;
    }
    Ok(environment)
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

#[derive(Clone)]
pub(super) struct OnnxRuntime {
    environment: &'static Environment,
    device: Device,
}

impl OnnxRuntime {
    pub fn start(device: Device) -> Result<Self, String> {
        let environment =
            ENVIRONMENT.as_ref().map_err(|cause| format!("it needs ONNX Runtime: {cause}"))?;
        // Only making a session shows whether a device works.
        let tried = |device| {
            let runtime = Self { environment, device };
            runtime.session(SMALLEST_NETWORK).map(|_| runtime).map_err(|cause| cause.to_string())
        };
        match device {
            Device::Auto => tried(Device::Cuda)
                .or_else(|_| tried(Device::WebGpu))
                .or_else(|_| tried(Device::Cpu)),
            device => tried(device),
        }
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn load(&self, onnx: &[u8]) -> Result<Sessions, Failure> {
        Ok(Sessions {
            runtime: self.clone(),
            onnx: onnx.to_vec(),
            batcher: Batcher::default(),
            idle: Mutex::new(vec![self.session(onnx)?]),
        })
    }

    fn session(&self, onnx: &[u8]) -> Result<Session, Failure> {
        // Callers bring their own threads, one for each print.
        let builder = Session::builder(self.environment)?
            .with_intra_threads(1)
            .map_err(ort::Error::<()>::from)?;
        let builder = match self.device {
            Device::Auto | Device::Cpu => Ok(builder),
            Device::Cuda => {
                // TF32 would make scores depend on the device. By default cuDNN also times every
                // algorithm for each new shape, and nearly every print has a shape of its own.
                let cuda = ort::ep::CUDA::default()
                    .with_tf32(false)
                    .with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic);
                builder.with_execution_providers([cuda.build().error_on_failure()])
            }
            Device::WebGpu => {
                let adapter = self
                    .environment
                    .devices()
                    .find(|device| device.ep().is_ok_and(|name| name == WEBGPU_PROVIDER));
                let adapter = adapter
                    .ok_or("no WebGPU adapter; RIDGELINE_WEBGPU_LIBRARY must name the plug-in")?;
                builder.with_devices([adapter], None)
            }
        };
        Ok(builder.map_err(ort::Error::<()>::from)?.commit_from_memory(onnx)?)
    }
}

/// A session runs one input at a time. The CPU gets as many as have been needed at once, and a GPU
/// gets one, which takes batches.
pub(super) struct Sessions {
    runtime: OnnxRuntime,
    onnx: Vec<u8>,
    idle: Mutex<Vec<Session>>,
    batcher: Batcher,
}

impl Sessions {
    pub fn run(&self, shape: &[usize], input: &[f32]) -> Result<Vec<f32>, Failure> {
        if self.runtime.device == Device::Cpu {
            return self.run_alone(shape, input);
        }
        let network = |shape: &[usize], input: &[f32]| {
            self.run_alone(shape, input).map_err(|cause| cause.to_string())
        };
        Ok(self.batcher.run(shape, input, network)?)
    }

    fn run_alone(&self, shape: &[usize], input: &[f32]) -> Result<Vec<f32>, Failure> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let mut session = taken.map_or_else(|| self.runtime.session(&self.onnx), Ok)?;
        let input = TensorRef::from_array_view((shape.to_vec(), input))?;
        let output = session.run(ort::inputs![input])?[0].try_extract_tensor::<f32>()?.1.to_vec();
        idle().push(session);
        Ok(output)
    }
}
