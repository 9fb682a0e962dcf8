#include "regraft/serving/http/routes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/serving/http/exchanges.h"
#include "regraft/serving/http/metadata_json.h"

namespace regraft::serving::http {
namespace {

// `/v2/models/NAME[/versions/VERSION][/ACTION]`
struct ModelRoute {
  Service::Target target;
  std::string action;
};

std::optional<ModelRoute> ParseModelRoute(absl::Span<const std::string> path) {
  if (path.size() < 3 || path[0] != "v2" || path[1] != "models") return std::nullopt;
  ModelRoute route{.target = {path[2]}};
  path.remove_prefix(3);
  if (path.size() >= 2 && path[0] == "versions") {
    route.target.version = path[1];
    path.remove_prefix(2);
  }
  if (path.size() > 1) return std::nullopt;
  if (!path.empty()) route.action = path[0];
  return route;
}

bool IsAt(const Request& request, std::initializer_list<std::string_view> path) {
  return std::ranges::equal(request.path, path);
}

Response WrongMethod(const char* allowed) {
  Response response = ErrorResponse(405, absl::StrCat("this route takes ", allowed));
  response.headers = {{"Allow", allowed}};
  return response;
}

Response NoSuchRoute(const Request& request) {
  return ErrorResponse(
      404,
      absl::StrCat(
          "there is no route /", absl::StrJoin(request.path, "/"),
          "; try /v2/health/ready, /v2/models/NAME, /v2/models/NAME/infer or /v2/models/NAME/run"));
}

Response Liveness(bool is_live) {
  if (is_live) return {.body = R"({"live": true})"};
  return {503, R"({"live": false, "error": "a device has failed; restart the server"})"};
}

Response Readiness(bool is_ready) {
  if (is_ready) return {.body = R"({"ready": true})"};
  return {
      503,
      R"({"ready": false, "error": "the server is loading its models, has none, is draining, or is not live"})"};
}

absl::StatusOr<std::string> DescribeModel(const Service& service, const ModelRoute& route) {
  ABSL_ASSIGN_OR_RETURN(const auto model,
                        service.repository().Find(route.target.model, route.target.version));
  if (route.action == "ready") {
    JsonWriter json;
    json.Object([&] {
      json.Key("name").Write(model->name());
      json.Key("ready").Write(true);
    });
    return std::move(json).Finish();
  }
  ABSL_RETURN_IF_ERROR(model->metadata().status());
  return route.action == "config"
             ? ModelConfigJson(model->name(), *model->metadata())
             : ModelMetadataJson(model->name(), model->version(), *model->metadata());
}

// Nothing if there is no such route.
std::optional<Response> Get(const Service& service, const Request& request,
                            const std::optional<ModelRoute>& route) {
  if (IsAt(request, {"v2"})) return Response{.body = ServerMetadataJson(service.version())};
  if (IsAt(request, {"v2", "health", "live"})) return Liveness(service.is_live());
  if (IsAt(request, {"v2", "health", "ready"})) return Readiness(service.is_ready());
  if (IsAt(request, {"metrics"}))
    return Response{200, service.RenderMetrics(), "text/plain; version=0.0.4; charset=utf-8"};
  if (!route || !(route->action.empty() || route->action == "ready" || route->action == "config"))
    return std::nullopt;
  absl::StatusOr<std::string> json = DescribeModel(service, *route);
  return json.ok() ? Response{.body = *std::move(json)} : ErrorResponse(json.status());
}

void Refuse(Service& service, const std::string& model, Response refusal, const Respond& respond) {
  using enum absl::StatusCode;
  const int status = refusal.status;
  service.CountRefusal("http", model,
                       status == 408   ? kDeadlineExceeded
                       : status == 415 ? kInvalidArgument
                                       : kResourceExhausted);
  respond(std::move(refusal));
}

void Score(Service& service, const ModelRoute& route, size_t max_body, Request request,
           Respond respond) {
  if (request.method != "POST") return respond(WrongMethod("POST"));
  std::string& encoding = request.content_encoding;
  if (encoding == "identity") encoding.clear();
  if (!encoding.empty() && encoding != "gzip" && encoding != "deflate") {
    const std::string why = "the Content-Encoding is '" + encoding + "'; use gzip, deflate or none";
    return Refuse(service, route.target.model, ErrorResponse(415, why), respond);
  }
  RunOptions options{.cancellation = request.cancellation};
  const auto make = route.action == "infer" ? InferExchange : RunExchange;
  service.Infer("http", route.target, std::move(options),
                make(std::move(request), max_body, std::move(respond)));
}

}  // namespace

void Route(Service& service, size_t max_body, Request request, Respond respond) {
  const std::optional<ModelRoute> route = ParseModelRoute(request.path);
  if (request.refusal)
    return Refuse(service, route ? route->target.model : "", *std::move(request.refusal), respond);
  if (route && (route->action == "infer" || route->action == "run"))
    return Score(service, *route, max_body, std::move(request), std::move(respond));
  if (IsAt(request, {"v2", "repository", "index"})) {
    return respond(request.method == "POST"
                       ? Response{.body = IndexJson(service.repository().Index())}
                       : WrongMethod("POST"));
  }
  std::optional<Response> response = Get(service, request, route);
  if (!response) return respond(NoSuchRoute(request));
  respond(request.method == "GET" || request.method == "HEAD" ? *std::move(response)
                                                              : WrongMethod("GET"));
}

}  // namespace regraft::serving::http
