// swift-tools-version:5.7
// This builds librumprof, which records. The service needs libraries that are not Swift packages.
import PackageDescription

let package = Package(
    name: "rumprof",
    platforms: [.macOS(.v13), .iOS(.v15)],
    products: [.library(name: "rumprof", targets: ["rumprof"])],
    targets: [
        .target(
            name: "rumprof",
            path: ".",
            exclude: [
                "base/encoding", "base/linux", "flags/edit", "sampler/aarch64", "sampler/linux",
                "sampler/unwind", "sdk/host/exports.map", "sdk/host/linux",
            ],
            sources: ["base", "flags", "sampler", "sdk/host", "sdk/settings", "spool"],
            resources: [.copy("sdk/PrivacyInfo.xcprivacy")],
            publicHeadersPath: "sdk/include",
            cSettings: [.headerSearchPath("."), .headerSearchPath("sampler/mach/either_cpu")]
        )
    ],
    cLanguageStandard: .c11
)
