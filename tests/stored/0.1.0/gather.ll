; ModuleID = 'kernel'
source_filename = "kernel"
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

; Function Attrs: convergent nounwind
define ptx_kernel void @gather_0(i64 %0, ptr addrspace(1) %1, i64 %2, i64 %3, ptr addrspace(1) %4, ptr addrspace(1) %5, ptr addrspace(1) %6, ptr addrspace(1) %7, ptr addrspace(1) %8, i64 %9, ptr addrspace(1) %10, i64 %11, ptr addrspace(1) %12, i64 %13, ptr addrspace(1) %14, ptr addrspace(1) %15, i64 %16, i64 %17, i64 %18, i64 %19, ptr addrspace(1) %20) #0 {
entry:
  %21 = addrspacecast ptr addrspace(1) %1 to ptr
  %22 = addrspacecast ptr addrspace(1) %15 to ptr
  %23 = addrspacecast ptr addrspace(1) %20 to ptr
  %24 = icmp sgt i64 %0, 0
  br i1 %24, label %for.preheader, label %common.ret

for.preheader:                                    ; preds = %entry
  br label %for

for:                                              ; preds = %for.preheader, %merge3
  %25 = phi i64 [ %51, %merge3 ], [ 0, %for.preheader ]
  %26 = shl i64 %25, 3
  %27 = getelementptr i8, ptr %21, i64 %26
  %28 = addrspacecast ptr %27 to ptr addrspace(1)
  %29 = load i64, ptr addrspace(1) %28, align 8
  %30 = icmp sgt i64 %2, %29
  %31 = icmp sge i64 %29, %3
  %.not7 = or i1 %30, %31
  br i1 %.not7, label %then, label %merge, !prof !0

common.ret.loopexit:                              ; preds = %merge3
  br label %common.ret

common.ret:                                       ; preds = %common.ret.loopexit, %entry, %then, %then1
  ret void

then:                                             ; preds = %for
  %.lcssa = phi i64 [ %29, %for ]
  %32 = or i64 %.lcssa, -4194304
  %33 = lshr i64 %.lcssa, 22
  %34 = or i64 %33, -4194304
  %35 = ashr i64 %.lcssa, 44
  %36 = or i64 %35, -4194304
  store i64 -4194303, ptr addrspace(1) %4, align 8
  store i64 %32, ptr addrspace(1) %5, align 8
  store i64 %34, ptr addrspace(1) %6, align 8
  store i64 %36, ptr addrspace(1) %7, align 8
  store i64 %9, ptr addrspace(1) %8, align 8
  store i64 %11, ptr addrspace(1) %10, align 8
  store i64 %13, ptr addrspace(1) %12, align 8
  store i64 1, ptr addrspace(1) %14, align 8
  br label %common.ret

merge:                                            ; preds = %for
  %37 = icmp slt i64 %29, 0
  %38 = select i1 %37, i64 %3, i64 0, !unpredictable !1
  %39 = add i64 %29, %38
  %40 = shl i64 %39, 3
  %41 = getelementptr i8, ptr %22, i64 %40
  %42 = addrspacecast ptr %41 to ptr addrspace(1)
  %43 = load double, ptr addrspace(1) %42, align 8
  %.not = icmp slt i64 %25, %16
  br i1 %.not, label %merge3, label %then1, !prof !2

then1:                                            ; preds = %merge
  %.lcssa12 = phi i64 [ %25, %merge ]
  %44 = or i64 %.lcssa12, -4194304
  %45 = lshr i64 %.lcssa12, 22
  %46 = or i64 %45, -4194304
  %47 = lshr i64 %.lcssa12, 44
  %48 = or disjoint i64 %47, -4194304
  store i64 -4194302, ptr addrspace(1) %4, align 8
  store i64 %44, ptr addrspace(1) %5, align 8
  store i64 %46, ptr addrspace(1) %6, align 8
  store i64 %48, ptr addrspace(1) %7, align 8
  store i64 %17, ptr addrspace(1) %8, align 8
  store i64 %18, ptr addrspace(1) %10, align 8
  store i64 %19, ptr addrspace(1) %12, align 8
  store i64 1, ptr addrspace(1) %14, align 8
  br label %common.ret

merge3:                                           ; preds = %merge
  %49 = getelementptr i8, ptr %23, i64 %26
  %50 = addrspacecast ptr %49 to ptr addrspace(1)
  store double %43, ptr addrspace(1) %50, align 8
  %51 = add nuw nsw i64 %25, 1
  %.not8 = icmp eq i64 %51, %0
  br i1 %.not8, label %common.ret.loopexit, label %for
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x() #1

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.umin.i64(i64, i64) #2

; Function Attrs: convergent nounwind
define ptx_kernel void @gather_1(i64 %0, ptr addrspace(1) %1, i64 %2, i64 %3, ptr addrspace(1) %4, ptr addrspace(1) %5, ptr addrspace(1) %6, ptr addrspace(1) %7, ptr addrspace(1) %8, i64 %9, ptr addrspace(1) %10, i64 %11, ptr addrspace(1) %12, i64 %13, ptr addrspace(1) %14, ptr addrspace(1) %15, ptr addrspace(1) %16) #3 {
entry:
  %17 = call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %18 = call range(i32 0, 256) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %19 = addrspacecast ptr addrspace(1) %15 to ptr
  %20 = addrspacecast ptr addrspace(1) %16 to ptr
  %21 = zext nneg i32 %17 to i64
  %22 = shl nuw nsw i64 %21, 8
  %23 = zext nneg i32 %18 to i64
  %24 = or disjoint i64 %22, %23
  %25 = icmp slt i64 %24, %0
  br i1 %25, label %then, label %common.ret

common.ret:                                       ; preds = %merge3, %entry, %then1
  ret void

then:                                             ; preds = %entry
  %26 = addrspacecast ptr addrspace(1) %1 to ptr
  %27 = shl nuw nsw i64 %24, 3
  %28 = getelementptr i8, ptr %26, i64 %27
  %29 = addrspacecast ptr %28 to ptr addrspace(1)
  %30 = load i64, ptr addrspace(1) %29, align 8
  %31 = icmp sgt i64 %2, %30
  %32 = icmp sge i64 %30, %3
  %.not5 = or i1 %31, %32
  br i1 %.not5, label %then1, label %merge3, !prof !0

then1:                                            ; preds = %then
  %33 = xor i64 %24, -1
  %34 = shl nsw i64 %33, 22
  %35 = or disjoint i64 %34, 1
  %36 = and i64 %30, 4194303
  %37 = or disjoint i64 %34, %36
  %38 = lshr i64 %30, 22
  %39 = and i64 %38, 4194303
  %40 = or disjoint i64 %34, %39
  %41 = ashr i64 %30, 44
  %42 = and i64 %41, 4194303
  %43 = or disjoint i64 %34, %42
  %44 = or i64 %34, %9
  %45 = or i64 %34, %11
  %46 = or i64 %34, %13
  %47 = atomicrmw umax ptr addrspace(1) %4, i64 %35 syncscope("device") monotonic, align 8
  %48 = atomicrmw umax ptr addrspace(1) %5, i64 %37 syncscope("device") monotonic, align 8
  %49 = atomicrmw umax ptr addrspace(1) %6, i64 %40 syncscope("device") monotonic, align 8
  %50 = atomicrmw umax ptr addrspace(1) %7, i64 %43 syncscope("device") monotonic, align 8
  %51 = atomicrmw umax ptr addrspace(1) %8, i64 %44 syncscope("device") monotonic, align 8
  %52 = atomicrmw umax ptr addrspace(1) %10, i64 %45 syncscope("device") monotonic, align 8
  %53 = atomicrmw umax ptr addrspace(1) %12, i64 %46 syncscope("device") monotonic, align 8
  store i64 1, ptr addrspace(1) %14, align 8
  br label %common.ret

merge3:                                           ; preds = %then
  %54 = icmp slt i64 %30, 0
  %55 = select i1 %54, i64 %3, i64 0, !unpredictable !1
  %56 = add i64 %30, %55
  %57 = shl i64 %56, 3
  %58 = getelementptr i8, ptr %19, i64 %57
  %59 = getelementptr i8, ptr %20, i64 %27
  %60 = addrspacecast ptr %58 to ptr addrspace(1)
  %61 = load double, ptr addrspace(1) %60, align 8
  %62 = addrspacecast ptr %59 to ptr addrspace(1)
  store double %61, ptr addrspace(1) %62, align 8
  br label %common.ret
}

attributes #0 = { convergent nounwind "nvvm.reqntid"="1" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { convergent nounwind "nvvm.reqntid"="256" }

!0 = !{!"branch_weights", i32 1, i32 1048575}
!1 = !{}
!2 = !{!"branch_weights", i32 1048575, i32 1}
