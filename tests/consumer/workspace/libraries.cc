// Calls Cap'n Proto, through one of Regraft's schemas, and libtorch.

#include <iostream>

#include "ATen/Parallel.h"
#include "c10/core/DeviceType.h"
#include "capnp/message.h"
#include "regraft/serialization/schema/modules.capnp.h"

int main() {
  capnp::MallocMessageBuilder message;
  message.initRoot<regraft::module_schema::Table>().setName("users");
  at::set_num_threads(3);
  std::cout << message.getRoot<regraft::module_schema::Table>().getName().cStr() << ", "
            << at::get_num_threads() << " threads, " << c10::DeviceTypeName(c10::kCPU)
#if __has_include("ATen/team.h")
            << ", the team's headers"
#endif
            << '\n';
}
