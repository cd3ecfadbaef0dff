// A cuBLASLt that follows the manual: column-major matrices with leading dimensions and batch strides. It refuses what
// would let the real one round a partial sum or use TF32, and an alignment that an operand does not have.
#include <cmath>

#include "mock.h"

enum { INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { R_32F = 0, R_16F = 2, R_16BF = 14 };

unsigned ptx_packHalves(float low, float high);
void ptx_unpackHalves(unsigned word, float& low, float& high);

struct Operation { int32_t transposeA = 0, transposeB = 0; };
struct Preference { uint64_t workspaceBytes = 0; uint32_t reductions = 7, alignments[4] = {256, 256, 256, 256}; };

struct Layout {
  int type;
  int64_t rows, columns, leading;
  int32_t count = 1;
  int64_t stride = 0;

  int bytes() const { return type == R_32F ? 4 : 2; }
  Address at(Address start, int64_t item, int64_t row, int64_t column) const {
    return start + bytes() * (item * stride + column * leading + row);
  }
  bool fits(Address start, uint32_t alignment) const {
    const bool isAligned = (start | leading * bytes() | stride * bytes()) % alignment == 0;
    return isAligned && leading >= rows && isOnDevice(start, at(0, count - 1, rows, columns - 1));
  }
  float load(Address address) const {
    if (type == R_32F) return *(float*)address;
    const unsigned bits = *(uint16_t*)address;
    float value = __builtin_bit_cast(float, bits << 16), other;
    if (type == R_16F) ptx_unpackHalves(bits, value, other);
    return value;
  }
  void store(Address address, float value) const {
    const unsigned bits = __builtin_bit_cast(unsigned, value);
    if (type == R_32F) *(float*)address = value;
    else if (type == R_16F) *(uint16_t*)address = ptx_packHalves(value, 0);
    else *(uint16_t*)address = std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

template <class T> static int assign(T& field, const void* value, size_t bytes) {
  return bytes == sizeof(T) ? (memcpy(&field, value, bytes), 0) : INVALID_VALUE;
}
template <class T> static int create(T** out, T value) { return *out = new T(value), number("objects")++, 0; }
template <class T> static int destroy(T* object) { return delete object, number("objects")--, 0; }

extern "C" {
int cublasLtCreate(int** handle) { return create(handle, 0); }
int cublasLtDestroy(int* handle) { return destroy(handle); }

int cublasLtMatmulDescCreate(Operation** out, int compute, int scale) {
  return compute == 68 && scale == R_32F ? create(out, {}) : NOT_SUPPORTED;
}
int cublasLtMatmulDescSetAttribute(Operation* operation, int which, const void* value, size_t bytes) {
  if (which != 3 && which != 4) return INVALID_VALUE;
  return assign(which == 3 ? operation->transposeA : operation->transposeB, value, bytes);
}
int cublasLtMatmulDescDestroy(Operation* operation) { return destroy(operation); }

int cublasLtMatrixLayoutCreate(Layout** out, int type, int64_t rows, int64_t columns, int64_t leading) {
  return rows > 0 && columns > 0 ? create(out, {type, rows, columns, leading}) : INVALID_VALUE;
}
int cublasLtMatrixLayoutSetAttribute(Layout* layout, int which, const void* value, size_t bytes) {
  return which == 5 ? assign(layout->count, value, bytes) : which == 6 ? assign(layout->stride, value, bytes) : INVALID_VALUE;
}
int cublasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }

int cublasLtMatmulPreferenceCreate(Preference** out) { return create(out, {}); }
int cublasLtMatmulPreferenceSetAttribute(Preference* preference, int which, const void* value, size_t bytes) {
  if (which == 1) return assign(preference->workspaceBytes, value, bytes);
  if (which == 3) return assign(preference->reductions, value, bytes);
  return which >= 5 && which <= 8 ? assign(preference->alignments[which - 5], value, bytes) : INVALID_VALUE;
}
int cublasLtMatmulPreferenceDestroy(Preference* preference) { return destroy(preference); }

// The "algorithm" is the preference that it was chosen for.
int cublasLtMatmulAlgoGetHeuristic(int*, Operation*, Layout* a, Layout* b, Layout*, Layout* d, Preference* preference,
                                   int, Preference* result, int* found) {
  number("cublasLtMatmulAlgoGetHeuristic")++;
  if (a->type != b->type || (d->type != a->type && d->type != R_32F) || preference->reductions != 2) return NOT_SUPPORTED;
  memset((void*)result, 0, 96);
  *result = *preference, *found = d->count < 65536 && !number("hasNoAlgorithm");
  return 0;
}

int cublasLtMatmul(int*, Operation* operation, const float* alpha, Address a, Layout* ofA, Address b, Layout* ofB,
                   const float* beta, Address c, Layout*, Address d, Layout* ofD, Preference* algorithm, Address workspace,
                   size_t workspaceBytes, void* stream) {
  const auto [flipsA, flipsB] = *operation;
  const Layout A = *ofA, B = *ofB, D = *ofD;
  const int64_t inner = flipsA ? A.rows : A.columns;
  const uint32_t* alignments = algorithm->alignments;
  const bool isSound = *alpha == 1 && (*beta == 0 || (*beta == 1 && c == d)) && A.count == D.count && B.count == D.count &&
                       (flipsA ? A.columns : A.rows) == D.rows && (flipsB ? B.rows : B.columns) == D.columns &&
                       (flipsB ? B.columns : B.rows) == inner && A.fits(a, alignments[0]) && B.fits(b, alignments[1]) &&
                       D.fits(d, alignments[3]) && workspaceBytes >= algorithm->workspaceBytes && isOnDevice(workspace, workspaceBytes);
  if (!isSound) return INVALID_VALUE;
  return enqueue(stream, [=, flipsA = flipsA, flipsB = flipsB, adds = *beta == 1] {
    for (int item = 0; item < D.count; item++) {
      for (int64_t column = 0; column < D.columns; column++) {
        for (int64_t row = 0; row < D.rows; row++) {
          double sum = adds ? D.load(D.at(d, item, row, column)) : 0;
          for (int64_t k = 0; k < inner; k++) {
            sum += double(A.load(flipsA ? A.at(a, item, k, row) : A.at(a, item, row, k))) *
                   B.load(flipsB ? B.at(b, item, column, k) : B.at(b, item, k, column));
          }
          D.store(D.at(d, item, row, column), sum);
        }
      }
    }
  });
}
}
