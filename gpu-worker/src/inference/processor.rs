//! Makes and runs ONNX Runtime's sessions on the CPU or on one GPU.

use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};
use ort::value::TensorRef;

use super::{Failure, library};

const WEBGPU_PROVIDER: &str = "WebGpuExecutionProvider";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provider {
    Cpu,
    /// With the number of the GPU.
    Cuda(u16),
    /// With the number of the adapter. Without one, the plug-in prefers the fastest.
    WebGpu(Option<u16>),
}

/// The threads on which a session runs.
#[derive(Clone, Copy)]
pub(super) enum Threads {
    /// The caller's alone.
    Own,
    /// The caller's, and those that the process keeps to help.
    Shared,
}

#[derive(Clone, Copy)]
pub(super) struct Processor {
    pub environment: &'static Environment,
    pub provider: Provider,
}

impl Processor {
    pub fn session(&self, onnx: &[u8], threads: Threads) -> Result<Session, Failure> {
        Ok(self.builder(threads)?.commit_from_memory(onnx)?)
    }

    /// Fails for a network that `session` would refuse, in a fraction of its time.
    pub fn validate(&self, onnx: &[u8]) -> Result<(), Failure> {
        let builder =
            self.builder(Threads::Own)?.with_optimization_level(GraphOptimizationLevel::Disable);
        builder.map_err(ort::Error::<()>::from)?.commit_from_memory(onnx)?;
        Ok(())
    }

    /// Runs a convolution that may not fall back to the CPU, and checks its answer. Making a session
    /// proves little: cuDNN is loaded, and shaders are compiled, only at the first run.
    pub fn prove(&self) -> Result<(), Failure> {
        let builder = self.builder(Threads::Own)?.with_disable_cpu_fallback();
        let mut session =
            builder.map_err(ort::Error::<()>::from)?.commit_from_memory(&self_convolution())?;
        match run(&mut session, &[1, 1, 2, 2], &[1.0, 2.0, 3.0, 4.0])?[..] {
            [sum_of_squares] if (sum_of_squares - 30.0).abs() < 1e-3 => Ok(()),
            ref other => Err(format!("a convolution whose result is 30 gave {other:?}").into()),
        }
    }

    fn builder(&self, threads: Threads) -> Result<SessionBuilder, Failure> {
        let mut builder = Session::builder(self.environment)?;
        if let Threads::Own = threads {
            builder = builder.with_independent_thread_pool().map_err(ort::Error::<()>::from)?;
            builder = builder.with_intra_threads(1).map_err(ort::Error::<()>::from)?;
        }
        let builder = match self.provider {
            Provider::Cpu => Ok(builder),
            Provider::Cuda(gpu) => {
                // TF32 would make scores depend on the device. By default cuDNN also times every
                // algorithm for each new shape, and nearly every image has a shape of its own.
                let cuda = ort::ep::CUDA::default()
                    .with_device_id(gpu.into())
                    .with_tf32(false)
                    .with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic);
                builder.with_execution_providers([cuda.build().error_on_failure()])
            }
            Provider::WebGpu(adapter) => {
                library::load_plug_in(self.environment)?;
                let mut devices = self.environment.devices();
                let device = devices
                    .find(|device| device.ep().is_ok_and(|name| name == WEBGPU_PROVIDER))
                    .ok_or(
                        "ONNX Runtime lists no GPU; if Vulkan has one, as it may in a container, \
                         set ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1",
                    )?;
                // On Vulkan it is this option that picks the card, whichever device is given.
                let option =
                    |index: u16| (format!("{WEBGPU_PROVIDER}.adapterIndex"), index.to_string());
                builder.with_devices([device], Some(adapter.map(option).as_slice()))
            }
        };
        Ok(builder.map_err(ort::Error::<()>::from)?)
    }
}

pub(super) fn run(
    session: &mut Session,
    shape: &[usize],
    input: &[f32],
) -> Result<Vec<f32>, Failure> {
    let input = TensorRef::from_array_view((shape.to_vec(), input))?;
    Ok(session.run(ort::inputs![input])?[0].try_extract_tensor::<f32>()?.1.to_vec())
}

/// An ONNX model that convolves a 2 x 2 image with itself. The field numbers are those of onnx.proto.
fn self_convolution() -> Vec<u8> {
    // Every number and length here is below 128, and so takes one byte.
    let number = |field: u8, value: u8| vec![field << 3, value];
    let bytes = |field: u8, value: &[u8]| [&[field << 3 | 2, value.len() as u8], value].concat();
    let float_tensor = |name: &[u8], side: u8| {
        let shape = [1, 1, side, side].map(|length| bytes(1, &number(1, length))).concat();
        let tensor_type = [number(1, 1), bytes(2, &shape)].concat();
        [bytes(1, name), bytes(2, &bytes(1, &tensor_type))].concat()
    };
    let node = [bytes(1, b"x"), bytes(1, b"x"), bytes(2, b"y"), bytes(4, b"Conv")].concat();
    let (input, output) = (float_tensor(b"x", 2), float_tensor(b"y", 1));
    let graph = [bytes(1, &node), bytes(2, b"proof"), bytes(11, &input), bytes(12, &output)];
    let (ir_version, operator_set) = (number(1, 8), bytes(8, &number(2, 17)));
    [ir_version, bytes(7, &graph.concat()), operator_set].concat()
}
