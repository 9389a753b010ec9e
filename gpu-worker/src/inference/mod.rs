//! Runs a network with ONNX Runtime where it is installed, and with `rten` where it is not.

mod batcher;
mod onnx_runtime;
mod portable;

use std::fmt;

use onnx_runtime::OnnxRuntime;
pub use onnx_runtime::silence_telemetry;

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
pub struct Runtime(Option<OnnxRuntime>);

impl Runtime {
    /// A GPU that is asked for and cannot be used is an error, never a fall back to the CPU.
    pub fn start(device: Device) -> Result<Self, ModelError> {
        let started = match std::env::var("RIDGELINE_RUNTIME").as_deref() {
            Ok("rten") => Err("RIDGELINE_RUNTIME=rten allows only the CPU".to_owned()),
            _ => OnnxRuntime::start(device),
        };
        match (started, device) {
            (Ok(runtime), _) => Ok(Self(Some(runtime))),
            (Err(cause), Device::Auto | Device::Cpu) => {
                tracing::debug!(cause, "not using ONNX Runtime");
                Ok(Self::portable())
            }
            (Err(cause), _) => Err(ModelError::Device { device: device.name(), cause }),
        }
    }

    /// `rten`, which is built in.
    pub fn portable() -> Self {
        Self(None)
    }

    pub fn is_portable(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn load(&self, models: &Models, file: &'static str) -> Result<Network, ModelError> {
        let bytes = &models.files()[file];
        let engine = match &self.0 {
            Some(runtime) => {
                runtime.load(bytes).map(Engine::OnnxRuntime).map_err(|cause| cause.to_string())
            }
            None => portable::Graph::load(bytes)
                .map(Engine::Portable)
                .map_err(|cause| cause.to_string()),
        };
        Ok(Network {
            file,
            engine: Box::new(engine.map_err(|cause| ModelError::Unusable { file, cause })?),
        })
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(runtime) => write!(out, "ONNX Runtime on {}", runtime.device().name()),
            None => out.write_str("rten on cpu"),
        }
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[expect(clippy::large_enum_variant, reason = "it is boxed whole")]
enum Engine {
    OnnxRuntime(onnx_runtime::Sessions),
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
            Engine::OnnxRuntime(sessions) => sessions.run(shape, input),
            Engine::Portable(graph) => graph.run(shape, input),
        };
        let output = output.map_err(|cause| failed(cause.to_string()))?;
        if output.len() != expected || !output.iter().all(|value| value.is_finite()) {
            return Err(failed(format!("it did not give {expected} finite values")));
        }
        Ok(output)
    }
}
