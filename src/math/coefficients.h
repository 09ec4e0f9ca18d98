// Written by tools/math/coefficients.py: change that script, not this file.
// Polynomials start at the constant term. Errors are in units of 2^-precision.
#pragma once

#include "math/numbers.h"

// clang-format off
namespace lanefold::math::constant {

inline constexpr Numbers ln_2 = {
    {0x1.62e4p-1, 0x1.7f7d1cp-20, 0x1.ef357ap-45, -0x1.87131ap-70, 0x1.f97b58p-103},
    {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45, 0x1.f97b57a079a19p-103, 0x1.9ca62d8b62834p-158,
     0x1.75b8baafa2be8p-212},
};
inline constexpr Numbers log10_2 = {
    {0x1.344p-2, 0x1.3509f8p-18},
    {0x1.34413509f78p-2, 0x1.fef311f12b358p-46},
};
inline constexpr Numbers log2_e = {
    {0x1.715476p+0, 0x1.4ae0cp-26},
    {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56},
};
inline constexpr Numbers log10_e = {
    {0x1.bcb7b2p-2, -0x1.5b235ep-27},
    {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57},
};
inline constexpr Numbers half_pi = {
    {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
};
inline constexpr Numbers quarter_pi = {
    {0x1.921fb8p-1, -0x1.5dde98p-24},
    {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55},
};
inline constexpr Numbers half_log_two_pi = {
    {0x1.d67f1cp-1, 0x1.0c97d6p-26},
    {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55},
};
inline constexpr Numbers two_over_pi_digits = {
    {0x1.45f306p+23, 0x1.b9391p+22, 0x1.529fcp+20, 0x1.3abe88p+21, 0x1.ea69bap+23, 0x1.81b6c4p+23,
     0x1.2b3278p+23, 0x1.0e4104p+22, 0x1.fca2c6p+23, 0x1.57bd76p+23},
    {0x1.45f306dc9c882p+52, 0x1.4a7f09d5f47d4p+52, 0x1.a6ee06db14accp+52, 0x1.3c439041fe516p+52,
     0x1.d5ef5de2b0db8p+50, 0x1.2371d2126e97p+51, 0x1.924bba82746p+45, 0x1.21cfe1deb1cb1p+52,
     0x1.4d39f74411af8p+50, 0x1.4baed1213a671p+52, 0x1.8135a2fbf209cp+52, 0x1.91d639835339fp+52,
     0x1.272117e2ef7e4p+51, 0x1.41d8ffc4bffeep+51, 0x1.02cc07f79788cp+52, 0x1.6b414da3eda6cp+51,
     0x1.fb3c9f2c26dd2p+51, 0x1.d18fd9a797fa8p+52, 0x1.6ba93dd63f5f2p+52, 0x1.f17b3d0739f78p+52,
     0x1.4a525d4d7f6bfp+52, 0x1.88fc6ae842bp+51, 0x1.98237e3db5d5fp+52, 0x1.0cfbc209af436p+52},
};

}  // namespace lanefold::math::constant

namespace lanefold::math::series {

// exp(r) = 1 + r + r^2 P(r) for |r| <= log(2)/2.
// Errors: 0.052 and 0.034.
inline constexpr Numbers exp = {
    {0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558aap-5, 0x1.12397ep-7, 0x1.6a53d6p-10},
    {0x1.000000000000ap-1, 0x1.5555555555501p-3, 0x1.55555555506b4p-5, 0x1.1111111125fep-7,
     0x1.6c16c18479567p-10, 0x1.a01a01339a136p-13, 0x1.a019995832d58p-16, 0x1.71df1105ee56fp-19,
     0x1.28ae033758e37p-22, 0x1.ad9f13f9de2f6p-26},
};

// 2^r = 1 + r P(r) for |r| <= 1/2.
// Errors: 0.066 and 0.048.
inline constexpr Numbers exp2 = {
    {0x1.62e43p-1, 0x1.ebfbd6p-3, 0x1.c6af76p-5, 0x1.3b3208p-7, 0x1.5f0b86p-10, 0x1.3eb4ccp-13},
    {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d704a127p-5, 0x1.3b2ab6fba01b2p-7,
     0x1.5d87fe78a0012p-10, 0x1.4309130ebe981p-13, 0x1.ffcbfc5e693fap-17, 0x1.62bfc7d7dee4ep-20,
     0x1.b525354c54d7dp-24, 0x1.e61af3c2bd8e1p-28, 0x1.e9558cbf9b679p-32},
};

// expm1(r) = r + r^2/2 + r^3 P(r) for |r| <= log(2)/2.
// Errors: 0.0077 and 0.0027.
inline constexpr Numbers expm1 = {
    {0x1.555554p-3, 0x1.5554f2p-5, 0x1.11130cp-7, 0x1.6d411ap-10, 0x1.9dfe3ep-13},
    {0x1.5555555555559p-3, 0x1.555555555554fp-5, 0x1.111111110f65cp-7, 0x1.6c16c16c19c7ap-10,
     0x1.a01a01affeee8p-13, 0x1.a01a01929ef08p-16, 0x1.71ddf81dfea37p-19, 0x1.27e5099e6c87fp-22,
     0x1.af5f0eb58ac6ep-26, 0x1.1f28b2715994ep-29},
};

// sinh(r) = r + r^3 P(r^2) for |r| <= log(2)/2.
// Errors: 0.00088 and 0.0024.
inline constexpr Numbers sinh = {
    {0x1.555556p-3, 0x1.110fep-7, 0x1.a293d2p-13},
    {0x1.5555555555559p-3, 0x1.111111110f655p-7, 0x1.a01a01b00304dp-13, 0x1.71ddf811f5e5cp-19,
     0x1.af5f255a1854cp-26},
};

// cosh(r) = 1 + r^2/2 + r^4 P(r^2) for |r| <= log(2)/2.
// Errors: 0.0016 and 7.7e-06.
inline constexpr Numbers cosh = {
    {0x1.5554e6p-5, 0x1.6d4f08p-10},
    {0x1.5555555555558p-5, 0x1.6c16c16c1500ap-10, 0x1.a01a01ad776d3p-16, 0x1.27e4cc2646ebfp-22,
     0x1.1f8bb5e8e8c5cp-29},
};

// tanh(x) = x (1 - x^2/4 + x^2 P(x^2)) for |x| <= 1.
// Errors: 0.078 and 0.11.
inline constexpr Numbers tanh = {
    {-0x1.5554fp-4, 0x1.110be4p-3, -0x1.b9624p-5, 0x1.6009f4p-6, -0x1.04615cp-7, 0x1.2da5a2p-9,
     -0x1.77dcf8p-12},
    {-0x1.555555555543dp-4, 0x1.111111110d811p-3, -0x1.ba1ba1b811875p-5, 0x1.664f4836bf89fp-6,
     -0x1.226e2ec144d95p-7, 0x1.d6d3101f422cp-9, -0x1.7d9bcd45446d9p-10, 0x1.352143b553e5ap-11,
     -0x1.f336b12579981p-13, 0x1.8d7c23c7416b8p-14, -0x1.2eb68c63b472ep-15, 0x1.9e1890cdf61b2p-17,
     -0x1.caf6101b77cefp-19, 0x1.5f5b06239d358p-21, -0x1.0d3d606defa1cp-24},
};

// 2 atanh(s) = 2s + s^3 P(s^2) for |s| <= 3 - 2 sqrt(2).
// Errors: 0.014 and 0.011.
inline constexpr Numbers log = {
    {0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e08p-2},
    {0x1.5555555555592p-1, 0x1.999999997ff2cp-2, 0x1.24924941dfe6fp-2, 0x1.c71c52159af0ep-3,
     0x1.74663ca73be59p-3, 0x1.39a1efec094c7p-3, 0x1.2f037297063fcp-3},
};

// The same, with the bits to spare that the largest power needs.
// Errors: 0.0072 and 0.00036.
inline constexpr Numbers long_log = {
    {0x1.555554p-1, 0x1.999a7ap-2, 0x1.243908p-2, 0x1.e2ee66p-3},
    {0x1.5555555555555p-1, 0x1.999999999998ep-2, 0x1.24924924939c7p-2, 0x1.c71c71c4bd31ep-3,
     0x1.745d1878ddc9ap-3, 0x1.3b13539af0ea8p-3, 0x1.11229bcc34346p-3, 0x1.ddf1203292b1cp-4,
     0x1.ecf5e87d3f009p-4},
};
inline constexpr Numbers long_log_low = {
    {0x1.fb289p-26},
    {0x1.59af76a246e0fp-55},
};

// cbrt(1 + f) = P(f) to over half the precision, for 1 + f in [sqrt(1/2), sqrt(2)].
// Errors: 1.5e+02 and 4.8e+06.
inline constexpr Numbers cbrt = {
    {0x1.000048p+0, 0x1.5536f4p-2, -0x1.c8e776p-4, 0x1.0d717ap-4, -0x1.3571b4p-5},
    {0x1.fffffffecf70cp-1, 0x1.555554564e44fp-2, -0x1.c71c6281e6103p-4, 0x1.f9b204b7c91f2p-5,
     -0x1.5128fb09a8876p-5, 0x1.ed4589672fdabp-6, -0x1.7db782a3abd7ap-6, 0x1.460d70b02984p-6,
     -0x1.2c942bc8edfcfp-6, 0x1.5feb5b1a06c9fp-7},
};

// sin(r) = r + r^3 P(r^2) for |r| <= pi/4.
// Errors: 0.07 and 0.035.
inline constexpr Numbers sin = {
    {-0x1.555544p-3, 0x1.1106d8p-7, -0x1.99257ep-13},
    {-0x1.5555555555548p-3, 0x1.111111110f6fep-7, -0x1.a01a019bdf22bp-13, 0x1.71de354a4271dp-19,
     -0x1.ae5e41a7b1d93p-26, 0x1.5d882c3439216p-33},
};

// cos(r) = 1 - r^2/2 + r^4 P(r^2) for |r| <= pi/4.
// Errors: 0.0021 and 0.00055.
inline constexpr Numbers cos = {
    {0x1.55554ap-5, -0x1.6c0c2p-10, 0x1.99e42cp-16},
    {0x1.555555555554ap-5, -0x1.6c16c16c14e04p-10, 0x1.a01a019c5ce66p-16, -0x1.27e4f7cdd7b21p-22,
     0x1.1ee9c3bcd2995p-29, -0x1.8f9a1b310823fp-37},
};

// asin(s) = s + s^3 P(s^2) for |s| <= 1/2.
// Errors: 0.082 and 0.13.
inline constexpr Numbers asin = {
    {0x1.5555c8p-3, 0x1.330206p-4, 0x1.747b72p-5, 0x1.8c415ap-6, 0x1.5959aap-5},
    {0x1.555555555539p-3, 0x1.333333336e7fp-4, 0x1.6db6db427c348p-5, 0x1.f1c72c3840962p-6,
     0x1.6e89f45346ac7p-6, 0x1.1c6be075ee572p-6, 0x1.c6fdd9de8e28cp-7, 0x1.8ec25b411fa72p-7,
     0x1.abd4da40e2fb9p-8, 0x1.3ff0e73f2e738p-6, -0x1.09cd46f98e6bap-6, 0x1.056b6bbc0fbafp-5},
};

// atan(q) = q + q^3 P(q^2) for |q| <= 1/2.
// Errors: 0.091 and 0.036.
inline constexpr Numbers atan = {
    {-0x1.555512p-2, 0x1.997b1cp-3, -0x1.224b7ep-3, 0x1.a0127ep-4, -0x1.a4356cp-5},
    {-0x1.5555555555516p-2, 0x1.999999999113ep-3, -0x1.249249215dc52p-3, 0x1.c71c7090dd58ep-4,
     -0x1.745cf4ca0c4abp-4, 0x1.3b113daec5ffbp-4, -0x1.10f31e624d29ap-4, 0x1.dfe96e0fc121p-5,
     -0x1.a3983ac162faep-5, 0x1.56f54d14b4d71p-5, -0x1.c17e4f9151339p-6, 0x1.4b81f45ccdb7ep-7},
};

// erf(x) = x (1 - x^2/4 + P(x^2)) for |x| <= 1.
// Errors: 0.021 and 0.12.
inline constexpr Numbers erf = {
    {0x1.06eba8p-3, -0x1.024e7ep-3, 0x1.ce2d1ep-4, -0x1.b7fb3ap-6, 0x1.54149p-8, -0x1.a4578ap-11,
     0x1.4a59fap-14},
    {0x1.06eba8214db68p-3, -0x1.024e8d606f364p-3, 0x1.ce2f21a0408cfp-4, -0x1.b82ce311edfd3p-6,
     0x1.565bccf7e097bp-8, -0x1.c02db0144c896p-11, 0x1.f9a2b74d41c63p-14, -0x1.f4ca1fcfb3304p-17,
     0x1.b97e3f4e3a5ecp-20, -0x1.5bfe588500a7cp-23, 0x1.d6e311c60f273p-27, -0x1.ab136970f52b5p-31},
};

// erfc(1 + u) = 5/32 (1 + P(u))^-8 to an absolute tolerance, until erf rounds to 1.
// Errors: 0.026 and 0.044.
inline constexpr Numbers erf_tail = {
    {-0x1.b66a14p-11, 0x1.518154p-2, 0x1.46ff58p-3, 0x1.77b962p-5, 0x1.95ee7ap-7, 0x1.7165dep-9,
     0x1.0be28cp-10, -0x1.cee378p-14, 0x1.951954p-14},
    {-0x1.b66a3ce74b82ep-11, 0x1.518160984c202p-2, 0x1.46fcfa0ec76dp-3, 0x1.780b2ddd990ffp-5,
     0x1.90bfc4c5785c5p-7, 0x1.9da80d65be975p-9, 0x1.48cdb1b0b5691p-11, 0x1.1c0abc417df7fp-13,
     0x1.be00a35d488d2p-16, 0x1.e4ac32861abfep-19, 0x1.0df5581027d2fp-20, 0x1.e00834e3e3be1p-25,
     0x1.3a68963f99616p-25, -0x1.81b2159c13362p-28, 0x1.1794554dd2851p-28, -0x1.3e7f833ef2af5p-30,
     0x1.2a4e14c82706ap-32, -0x1.2ecc1a3f8f5d5p-35, 0x1.507ae07ddb295p-39},
};

// (1 + 2a) exp(a^2) erfc(a) = 1 + P((a - 3) / (a + 3)), until erfc underflows.
// Errors: 0.14 and 0.087.
inline constexpr Numbers erfc = {
    {0x1.03148cp-2, -0x1.15c08ap-3, -0x1.85a23ep-5, 0x1.09840ep-3, -0x1.e88542p-4, 0x1.17bf6p-4,
     -0x1.861acp-6, 0x1.4eabfep-9, 0x1.082362p-9, -0x1.89f9bcp-11, -0x1.0e64fep-12},
    {0x1.03148b5f9261dp-2, -0x1.15c084bb9e8eep-3, -0x1.85a15c58aa72dp-5, 0x1.098366a5b445ep-3,
     -0x1.e88b803a46e8p-4, 0x1.17ca2877fc2c5p-4, -0x1.8574c40c9cfc1p-6, 0x1.4b884e2bedfa3p-9,
     0x1.ef1bdde07719ep-10, -0x1.98db4d6563c3cp-11, -0x1.b912b6fb0bad5p-14, 0x1.0659df1fe5875p-13,
     0x1.4c36d3e60565dp-18, -0x1.5130b677b3a71p-16, -0x1.89e2ccb8caa2cp-21, 0x1.d1319c46d4a04p-19,
     0x1.82507940502d2p-22, -0x1.451f3f259ed37p-21, -0x1.3359dff72c81ep-23, 0x1.823b15405397dp-24,
     0x1.5c1349bc99ea2p-25, -0x1.99a53fad2daf3p-28, -0x1.b121a2d3b99f9p-28, -0x1.0ff1443fb81a3p-30},
};

// lgamma(2 + t) = t P(t) for |t| <= 1/2.
// Errors: 0.016 and 0.036.
inline constexpr Numbers lgamma = {
    {0x1.b0ee6p-2, 0x1.4a34ccp-2, -0x1.13dff8p-4, 0x1.51359ep-6, -0x1.e414f4p-8, 0x1.79554ap-9,
     -0x1.36517p-10, 0x1.2b07c6p-11, -0x1.0e8094p-12},
    {0x1.b0ee6072093cep-2, 0x1.4a34cc4a60fa7p-2, -0x1.13e001a557553p-4, 0x1.51322ac7d7c4cp-6,
     -0x1.e404fc21d9cf1p-8, 0x1.7add6eaebe374p-9, -0x1.38ac5bfc7cf87p-10, 0x1.0b36af0d642f1p-11,
     -0x1.d3fd6ac2c36bp-13, 0x1.a127ed4855d22p-14, -0x1.78d8f1c20e50ep-15, 0x1.5804ef0829343p-16,
     -0x1.3d4d6377f5f48p-17, 0x1.266185a8babbep-18, -0x1.08f801c9327ebp-19, 0x1.eb99fdba36c31p-21,
     -0x1.3810b2033bfcp-21, 0x1.2fb72379cd529p-22},
};
inline constexpr Numbers lgamma_low = {
    {0x1.ba617p-28, -0x1.81538ap-27},
    {0x1.42d818122222cp-60, -0x1.e88c6e4f0cbc6p-58},
};

// lgamma(a) = (a - 1/2) log(a) - a + log(2 pi)/2 + P(1/a^2)/a for a >= 3.5.
// Errors: 0.02 and 0.016.
inline constexpr Numbers stirling = {
    {0x1.55554ep-4, -0x1.6bb78cp-9, 0x1.7961d6p-11},
    {0x1.555555555554cp-4, -0x1.6c16c16bd0b88p-9, 0x1.a01a006c941e9p-11, -0x1.3812e5bb5c3e5p-11,
     0x1.b92623bfa8f6dp-11, -0x1.f2e2574e8ebfap-10, 0x1.88bffeb36a942p-8, -0x1.5d5c44a633febp-6,
     0x1.03e9e30311d57p-4, -0x1.a2df4882144a1p-4},
};

// sin(pi t) / (pi t) = P(t^2) for |t| <= 1/2.
// Errors: 0.00048 and 0.0023.
inline constexpr Numbers sinc = {
    {0x1p+0, -0x1.a51a66p+0, 0x1.9f9cacp-1, -0x1.86a6d4p-3, 0x1.abe94p-6, -0x1.254c1cp-9},
    {0x1p+0, -0x1.a51a6625307d2p+0, 0x1.9f9cb402bc3d9p-1, -0x1.86a8e47207fa5p-3,
     0x1.ac6805cb9ba84p-6, -0x1.3381695e29076p-9, 0x1.374691cf1aae3p-13, -0x1.d3e21d978e5a1p-18,
     0x1.06ff04551182ap-22},
};
inline constexpr Numbers sinc_low = {
    {-0x1.741ac8p-36, -0x1.95745ap-29},
    {-0x1.2faec59d5cb72p-62, -0x1.ad6b44a6ddaeap-54},
};

}  // namespace lanefold::math::series
// clang-format on
