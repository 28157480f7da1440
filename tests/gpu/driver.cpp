// The least that autograd needs in order to believe in one CUDA device, on a build of torch that has none.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace at {

const Device only_device(kCUDA, 0);

// There is one device with one stream, so switching between them has nothing to do.
struct SimulatedGuard final : c10::impl::NoOpDeviceGuardImpl<kCUDA> {
  Device getDevice() const override { return only_device; }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, only_device); }
};
C10_REGISTER_GUARD_IMPL(CUDA, SimulatedGuard);

// Torch looks its hooks up by the name of this class.
struct CUDAHooks final : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}
  bool isBuilt() const override { return true; }
  void init() const override {}
  bool hasPrimaryContext(DeviceIndex) const override { return false; }
};
REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
