// Prints the category of a sweep, with a file from `mpo-jax export`:
//   classify model.onnx sweep.bin
// The sweep is in KITTI's format: x, y, z and intensity of each point, as float32.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

std::vector<float> ReadPoints(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<float> xyz;
  for (float row[4]; file.read(reinterpret_cast<char*>(row), sizeof row);) {
    xyz.insert(xyz.end(), row, row + 3);
  }
  if (!file.eof() || file.gcount()) throw std::runtime_error(path + ": is no KITTI sweep");
  return xyz;
}

// They are a JSON list. Names beyond ASCII stay escaped here; a JSON library would decode them.
std::vector<std::string> Categories(const Ort::Session& session) {
  Ort::AllocatorWithDefaultOptions allocator;
  auto json = session.GetModelMetadata().LookupCustomMetadataMapAllocated("categories", allocator);
  if (!json) throw std::runtime_error("the model names no categories");
  const std::string list = json.get();
  const std::regex quoted(R"re("((?:[^"\\]|\\.)*)")re");
  return {std::sregex_token_iterator(list.begin(), list.end(), quoted, 1), {}};
}

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: classify model.onnx sweep.bin");
  Ort::Env env;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(env, argv[1], options);
  const auto categories = Categories(session);

  // A program on a robot repeats the rest for each sweep.
  std::vector<float> xyz = ReadPoints(argv[2]);
  const int64_t shape[] = {static_cast<int64_t>(xyz.size() / 3), 3};
  auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  auto points = Ort::Value::CreateTensor(memory, xyz.data(), xyz.size(), shape, 2);
  const char* inputs[] = {"points"};
  const char* outputs[] = {"probabilities", "unknown"};
  auto results = session.Run(Ort::RunOptions(), inputs, &points, 1, outputs, 2);

  const float* probabilities = results[0].GetTensorData<float>();
  const float* best = std::max_element(probabilities, probabilities + categories.size());
  if (*results[1].GetTensorData<bool>()) {
    std::cout << "unknown\n";
  } else {
    std::cout << categories[best - probabilities] << ' ' << *best << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
