//! One network's sessions. A session runs one input at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ort::session::Session;

use super::Failure;
use super::batcher::{Batcher, lock};
use super::fixed_rows::{self, ROW_COUNTS};
use super::processor::{self, Processor, Provider, Threads};

/// The CPU has as many sessions as have been needed at once, and no more, since each keeps the memory
/// of its largest run. All use the shared threads: a mix of kinds makes scores depend on the load.
pub(super) struct OnCpu {
    processor: Processor,
    onnx: Vec<u8>,
    idle: Mutex<Vec<Session>>,
}

impl OnCpu {
    /// A `lazy` network is only validated now, and is made ready at its first run.
    pub fn load(processor: Processor, onnx: &[u8], lazy: bool) -> Result<Self, Failure> {
        let loaded = Self { processor, onnx: onnx.to_vec(), idle: Mutex::default() };
        if lazy {
            processor.validate(onnx)?;
        } else {
            lock(&loaded.idle).push(loaded.new_session()?);
        }
        Ok(loaded)
    }

    pub fn run(&self, shape: &[usize], input: &[f32]) -> Result<Vec<f32>, Failure> {
        let taken = lock(&self.idle).pop();
        let mut session = taken.map_or_else(|| self.new_session(), Ok)?;
        let output = processor::run(&mut session, shape, input)?;
        lock(&self.idle).push(session);
        Ok(output)
    }

    fn new_session(&self) -> Result<Session, Failure> {
        self.processor.session(&self.onnx, Threads::Shared)
    }
}

/// A GPU, and how many requests of all networks it has in hand.
#[derive(Clone)]
pub(super) struct Gpu {
    processor: Processor,
    has_fixed_shapes: bool,
    requests: Arc<AtomicUsize>,
}

impl Gpu {
    pub fn new(processor: Processor) -> Self {
        let has_fixed_shapes = matches!(processor.provider, Provider::Cuda(_));
        Self { processor, has_fixed_shapes, requests: Arc::default() }
    }
}

/// Each request goes to the GPU that has the fewest, and joins a batch there.
pub(super) struct OnGpus {
    onnx: Vec<u8>,
    copies: Vec<OnGpu>,
}

struct OnGpu {
    gpu: Gpu,
    batcher: Batcher,
    /// Each with the shape that it last ran, the least recently used first.
    sessions: Mutex<Vec<(Vec<usize>, Session)>>,
}

impl OnGpus {
    pub fn load(gpus: &[Gpu], onnx: &[u8]) -> Result<Self, Failure> {
        let copy = |gpu: &Gpu| -> Result<_, Failure> {
            let sessions =
                Mutex::new(vec![(Vec::new(), gpu.processor.session(onnx, Threads::Own)?)]);
            Ok(OnGpu { gpu: gpu.clone(), batcher: Batcher::default(), sessions })
        };
        Ok(Self { onnx: onnx.to_vec(), copies: gpus.iter().map(copy).collect::<Result<_, _>>()? })
    }

    pub fn run(&self, shape: &[usize], input: &[f32]) -> Result<Vec<f32>, Failure> {
        let copy = self.copies.iter().min_by_key(|copy| copy.gpu.requests.load(Ordering::Relaxed));
        let copy = copy.expect("a runtime on GPUs has at least one");
        copy.gpu.requests.fetch_add(1, Ordering::Relaxed);
        let output = copy.batcher.run(shape, input, |shape, input| {
            copy.run_batch(&self.onnx, shape, input).map_err(|cause| cause.to_string())
        });
        copy.gpu.requests.fetch_sub(1, Ordering::Relaxed);
        Ok(output?)
    }
}

impl OnGpu {
    fn run_batch(&self, onnx: &[u8], shape: &[usize], input: &[f32]) -> Result<Vec<f32>, Failure> {
        let mut sessions = lock(&self.sessions);
        if !self.gpu.has_fixed_shapes {
            return processor::run(&mut sessions[0].1, shape, input);
        }
        // A CUDA session remembers its plans for the last shape only, so each shape gets a session.
        // Images have more shapes than that, and take over the one that has been idle longest.
        fixed_rows::run(shape, input, |shape, input| {
            let planned = sessions.iter().position(|(last, _)| last == shape || last.is_empty());
            let session = match planned {
                Some(place) => sessions.remove(place).1,
                None if sessions.len() < ROW_COUNTS.len() => {
                    self.gpu.processor.session(onnx, Threads::Own)?
                }
                None => sessions.remove(0).1,
            };
            let (_, session) = sessions.push_mut((shape.to_vec(), session));
            processor::run(session, shape, input)
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::inference::library;
    use crate::{Models, models};

    fn cpu() -> Processor {
        let environment = library::environment().ok().expect("ONNX Runtime is installed");
        Processor { environment, provider: Provider::Cpu }
    }

    /// The CPU, treated as a CUDA device is.
    fn stand_in() -> Gpu {
        Gpu { has_fixed_shapes: true, ..Gpu::new(cpu()) }
    }

    fn shapes(copy: &OnGpu) -> Vec<Vec<usize>> {
        lock(&copy.sessions).iter().map(|(shape, _)| shape.clone()).collect()
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn neither_padding_nor_threads_change_a_result_of_any_network() {
        let (models, mut random) = (Models::builtin(), ChaCha8Rng::seed_from_u64(1));
        for (file, shape) in [
            (models::FRONT_END, &[3, 1, 64, 96][..]),
            (models::LATENT_FRONT_END, &[2, 1, 64, 32]),
            (models::POSE, &[5, 3, 40, 40]),
            (models::PATCHES, &[3, 7, 52, 52]),
            (models::DESCRIPTORS, &[19, 11, 32, 32]),
            (models::IQ, &[259, 2724]),
        ] {
            let onnx = &models.files()[file];
            let input = Vec::from_iter((0..shape.iter().product()).map(|_: usize| random.random()));
            let run_on = |threads| {
                processor::run(&mut cpu().session(onnx, threads).unwrap(), shape, &input).unwrap()
            };
            let plain = run_on(Threads::Own);
            assert!(run_on(Threads::Shared) == plain, "{file}");
            let padded = OnGpus::load(&[stand_in()], onnx).unwrap().run(shape, &input).unwrap();
            assert_eq!(plain.len(), padded.len(), "{file}");
            assert!(plain.iter().zip(&padded).all(|(a, b)| (a - b).abs() < 1e-4), "{file}");
        }
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn runs_in_turn_use_one_session() {
        let onnx = Models::builtin().files()[models::FRONT_END].clone();
        let network = OnCpu::load(cpu(), &onnx, false).unwrap();
        for _ in 0..3 {
            network.run(&[1, 1, 32, 32], &[0.5; 32 * 32]).unwrap();
        }
        assert_eq!(lock(&network.idle).len(), 1);
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn the_idlest_gpu_is_used_and_keeps_a_session_for_each_recent_shape() {
        let gpus = [stand_in(), stand_in()];
        let network = OnGpus::load(&gpus, &Models::builtin().files()[models::FRONT_END]).unwrap();
        gpus[0].requests.store(1, Ordering::Relaxed);
        for width in [32, 64, 96, 32, 128, 160, 192] {
            network.run(&[1, 1, 32, width], &vec![0.5; 32 * width]).unwrap();
        }
        assert_eq!(shapes(&network.copies[0]), [[0; 0]]);
        assert_eq!(
            shapes(&network.copies[1]),
            [96, 32, 128, 160, 192].map(|width| [1, 1, 32, width])
        );
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn a_damaged_network_is_refused_although_it_is_lazy() {
        let whole = Models::builtin().files()[models::LATENT_FRONT_END].clone();
        let mut unknown_operator = whole.clone();
        let at = whole.windows(6).position(|field| field == b"\x22\x04Relu").unwrap();
        unknown_operator[at + 2] = b'X';
        for damaged in [&whole[..whole.len() / 2], &unknown_operator] {
            assert!(OnCpu::load(cpu(), damaged, true).is_err());
        }
    }
}
