//! Runs a network with ONNX Runtime where it is installed, and with `rten` where it is not.

mod batcher;
mod fixed_rows;
mod library;
mod onnx_runtime;
mod portable;
mod processor;
mod sessions;

use std::fmt;

use library::Unavailable;
pub use library::silence_telemetry;
use onnx_runtime::OnnxRuntime;
use sessions::{OnCpu, OnGpus};

use crate::models::LATENT_FRONT_END;
use crate::{ModelError, Models};

#[derive(Debug, thiserror::Error)]
#[error("the network {file} failed: {cause}")]
pub struct NetworkError {
    file: &'static str,
    cause: String,
}

/// Where networks run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A usable GPU, or else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda,
    WebGpu,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::WebGpu => "webgpu",
        }
    }
}

/// An inference library on a device. `Display` names both.
#[derive(Clone)]
pub struct Runtime {
    onnx_runtime: Option<OnnxRuntime>,
    warnings: Vec<String>,
}

impl Runtime {
    /// Starts on every GPU of the kind that a process can use.
    pub fn start(device: Device) -> Result<Self, ModelError> {
        Self::start_on(device, None)
    }

    /// A GPU that is asked for and cannot be used is an error, and so is an ONNX Runtime that was
    /// named or installed and does not load. Any other step down is among the [`Self::warnings`].
    pub fn start_on(device: Device, only_gpu: Option<u16>) -> Result<Self, ModelError> {
        let unusable = |cause| ModelError::Device { device: device.name(), cause };
        let allows_cpu = matches!(device, Device::Auto | Device::Cpu);
        if std::env::var_os("RIDGELINE_RUNTIME").is_some_and(|name| name == "rten") {
            let cause = "RIDGELINE_RUNTIME=rten allows only the CPU";
            return allows_cpu.then(Self::portable).ok_or_else(|| unusable(cause.into()));
        }
        let mut warnings = Vec::new();
        let onnx_runtime = match library::environment() {
            Ok(environment) => Some(
                OnnxRuntime::start(environment, device, only_gpu, &mut warnings)
                    .map_err(unusable)?,
            ),
            Err(Unavailable::Absent(cause)) if allows_cpu => {
                warnings.push(format!(
                    "the models run on rten, which is slower than ONNX Runtime ({cause}); name that \
                     library in ORT_DYLIB_PATH, or set RIDGELINE_RUNTIME=rten to keep this quiet"
                ));
                None
            }
            Err(Unavailable::Broken(cause)) if allows_cpu => {
                return Err(unusable(format!(
                    "ONNX Runtime does not load: {cause}; mend it, or set RIDGELINE_RUNTIME=rten to \
                     run more slowly without it"
                )));
            }
            Err(Unavailable::Absent(cause) | Unavailable::Broken(cause)) => {
                return Err(unusable(format!("it needs ONNX Runtime: {cause}")));
            }
        };
        Ok(Self { onnx_runtime, warnings })
    }

    /// `rten`, which is built in.
    pub fn portable() -> Self {
        Self { onnx_runtime: None, warnings: Vec::new() }
    }

    pub fn is_portable(&self) -> bool {
        self.onnx_runtime.is_none()
    }

    /// Why something faster is not used, for the user to read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn load(&self, models: &Models, file: &'static str) -> Result<Network, ModelError> {
        let onnx = &models.files()[file];
        // It is the largest network by far, and enrolment never runs it.
        let lazy = file == LATENT_FRONT_END;
        let engine = match &self.onnx_runtime {
            Some(OnnxRuntime::Cpu(cpu)) => OnCpu::load(*cpu, onnx, lazy).map(Engine::Cpu),
            Some(OnnxRuntime::Gpus(_, gpus)) => OnGpus::load(gpus, onnx).map(Engine::Gpus),
            None => portable::Graph::load(onnx).map(Engine::Portable).map_err(Failure::from),
        };
        let engine =
            engine.map_err(|cause| ModelError::Unusable { file, cause: cause.to_string() })?;
        Ok(Network { file, engine: Box::new(engine) })
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.onnx_runtime {
            Some(OnnxRuntime::Cpu(_)) => out.write_str("ONNX Runtime on cpu"),
            Some(OnnxRuntime::Gpus(device, gpus)) => match gpus.len() {
                1 => write!(out, "ONNX Runtime on {}", device.name()),
                count => write!(out, "ONNX Runtime on {} ({count} GPUs)", device.name()),
            },
            None => out.write_str("rten on cpu"),
        }
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[expect(clippy::large_enum_variant, reason = "it is boxed whole")]
enum Engine {
    Cpu(OnCpu),
    Gpus(OnGpus),
    Portable(portable::Graph),
}

/// A loaded network with one input and one output.
pub(crate) struct Network {
    file: &'static str,
    engine: Box<Engine>,
}

impl Network {
    /// Runs it, and checks that it gives `expected` finite values.
    pub fn run(
        &self,
        shape: &[usize],
        input: &[f32],
        expected: usize,
    ) -> Result<Vec<f32>, NetworkError> {
        let failed = |cause: String| NetworkError { file: self.file, cause };
        if crate::cancellation::is_cancelled() {
            return Err(failed("the caller has left".into()));
        }
        let output = match &*self.engine {
            Engine::Cpu(sessions) => sessions.run(shape, input),
            Engine::Gpus(sessions) => sessions.run(shape, input),
            Engine::Portable(graph) => graph.run(shape, input),
        };
        let output = output.map_err(|cause| failed(cause.to_string()))?;
        if output.len() != expected || !output.iter().all(|value| value.is_finite()) {
            return Err(failed(format!("it did not give {expected} finite values")));
        }
        Ok(output)
    }
}
