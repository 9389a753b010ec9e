//! Chooses the processors on which ONNX Runtime runs.

use ort::environment::Environment;
use ort::ep::ExecutionProvider;

use super::processor::{Processor, Provider};
use super::sessions::Gpu;
use super::{Device, library};

/// More than a machine holds.
const MAX_GPUS: u16 = 64;
/// What ONNX Runtime says of a number past the last GPU.
const NO_SUCH_GPU: &str = "Invalid device ID";

#[derive(Clone)]
pub(super) enum OnnxRuntime {
    Cpu(Processor),
    Gpus(Device, Vec<Gpu>),
}

impl OnnxRuntime {
    /// `warnings` gets a line for each GPU that seemed to be on offer and is not used.
    pub fn start(
        environment: &'static Environment,
        device: Device,
        only_gpu: Option<u16>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let proven = |provider| {
            let processor = Processor { environment, provider };
            processor.prove().map(|()| Gpu::new(processor)).map_err(|cause| cause.to_string())
        };
        let gpus = match (device, only_gpu) {
            (Device::Cpu, _) => {
                return Ok(Self::Cpu(Processor { environment, provider: Provider::Cpu }));
            }
            (Device::Auto, _) => {
                for gpu in on_offer() {
                    match Self::start(environment, gpu, only_gpu, warnings) {
                        Ok(runtime) => return Ok(runtime),
                        Err(cause) => warnings.push(format!("not using {}: {cause}", gpu.name())),
                    }
                }
                return Self::start(environment, Device::Cpu, None, warnings);
            }
            (Device::Cuda, _) if !has_cuda() => {
                return Err(
                    "this build of ONNX Runtime has no CUDA; the CUDA image has one that does"
                        .into(),
                );
            }
            (Device::Cuda, Some(gpu)) => vec![proven(Provider::Cuda(gpu))?],
            (Device::Cuda, None) => every_gpu(|gpu| proven(Provider::Cuda(gpu)), warnings)?,
            // The plug-in opens one adapter in a process.
            (Device::WebGpu, adapter) => vec![proven(Provider::WebGpu(adapter))?],
        };
        Ok(Self::Gpus(device, gpus))
    }
}

fn has_cuda() -> bool {
    ort::ep::CUDA::is_available().unwrap_or(false)
}

/// What `auto` tries. The WebGPU plug-in is always installed, and would take a laptop's graphics or
/// a software renderer, so it is tried only when it is named.
fn on_offer() -> impl Iterator<Item = Device> {
    let webgpu = library::named_by(library::PLUG_IN_VARIABLE).map(|_| Device::WebGpu);
    has_cuda().then_some(Device::Cuda).into_iter().chain(webgpu)
}

/// The GPUs that can be opened. One that cannot is a warning, or the error if none can.
fn every_gpu<T>(
    open: impl Fn(u16) -> Result<T, String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<T>, String> {
    let (mut gpus, mut faults) = (Vec::new(), Vec::new());
    for number in 0..MAX_GPUS {
        match open(number) {
            Ok(gpu) => gpus.push(gpu),
            Err(cause) if number > 0 && cause.contains(NO_SUCH_GPU) => break,
            Err(cause) => faults.push((number, cause)),
        }
    }
    if gpus.is_empty() {
        return Err(faults.swap_remove(0).1);
    }
    warnings
        .extend(faults.iter().map(|(number, cause)| format!("not using GPU {number}: {cause}")));
    Ok(gpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gpu_that_works_is_used_and_each_other_is_named() {
        let machine = |gpus: &[Result<(), &str>]| {
            let mut warnings = Vec::new();
            let open = |number: u16| {
                let state = gpus.get(usize::from(number)).unwrap_or(&Err(NO_SUCH_GPU));
                state.map(|()| number).map_err(String::from)
            };
            (every_gpu(open, &mut warnings), warnings)
        };
        assert_eq!(machine(&[Ok(()), Ok(())]), (Ok(vec![0, 1]), vec![]));
        assert_eq!(
            machine(&[Err("busy"), Ok(())]),
            (Ok(vec![1]), vec!["not using GPU 0: busy".to_owned()])
        );
        assert_eq!(machine(&[Err("no cuDNN")]), (Err("no cuDNN".into()), vec![]));
        assert_eq!(machine(&[]), (Err(NO_SUCH_GPU.into()), vec![]));
    }
}
