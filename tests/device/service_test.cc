// The server's core, when its accelerator fails.

#include "regraft/serving/service/service.h"

#include <fstream>
#include <future>

#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/tests/device/pretend_device.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::serving {
namespace {

class JsonExchange final : public Exchange {
 public:
  explicit JsonExchange(std::string request) : request_(std::move(request)) {}

  absl::StatusOr<Decoded> Decode(const ServedModel& model) override {
    RequestParser parser(model.model().module().program());
    ABSL_ASSIGN_OR_RETURN(Arguments arguments, parser.Parse(request_));
    return Decoded{std::move(arguments)};
  }
  absl::Status Encode(const ServedModel&, const Value&) override { return absl::OkStatus(); }
  void Finish(const absl::Status& status) override { outcome_.set_value(status); }

  absl::Status Wait() { return outcome_.get_future().get(); }

 private:
  std::string request_;
  std::promise<absl::Status> outcome_;
};

TEST(ServiceTest, IsNoLongerLiveOnceItsDeviceIsLost) {
  const Export fixture("dlrm_ir");
  const std::string config = testing::TempDir() + "config.json";
  std::ofstream(config) << R"({"device": ")" << kPretendDevice.str() << R"("})";
  Metrics metrics;
  const auto repository =
      Repository::Open({fixture.Path(), "ranker", config}, std::make_shared<Workers>(1), metrics)
          .value();
  ABSL_ASSERT_OK(repository->Scan());
  Service service("", *repository, metrics, /*decoders=*/1);
  const auto ask = [&](const std::string& request) {
    const auto exchange = std::make_shared<JsonExchange>(request);
    service.Infer("http", {"ranker"}, {}, exchange);
    return exchange->Wait().code();
  };
  const std::string request = ReadLines(fixture.Path("requests.jsonl"))[0];
  EXPECT_EQ(ask(request), absl::StatusCode::kOk);
  EXPECT_EQ(ask("{}"), absl::StatusCode::kInvalidArgument);
  EXPECT_TRUE(service.is_live() && service.is_ready());

  SetPretendDeviceLost(true);
  EXPECT_EQ(ask(request), absl::StatusCode::kInternal);
  EXPECT_FALSE(service.is_live() || service.is_ready());
}

}  // namespace
}  // namespace regraft::serving
