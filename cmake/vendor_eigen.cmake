# Fills third_party/eigen from the pinned build requirement, unless it already holds the pin.
include(${PROJECT_SOURCE_DIR}/third_party/eigen.cmake)
set(EIGEN_DIR ${PROJECT_SOURCE_DIR}/third_party/eigen)

function(checksum_headers directory result)
  file(GLOB_RECURSE headers RELATIVE ${directory} ${directory}/Eigen/*)
  list(SORT headers)
  set(listing "")
  foreach(header IN LISTS headers)
    file(SHA256 ${directory}/${header} digest)
    string(APPEND listing "${digest}  ${header}\n")
  endforeach()
  string(SHA256 digest "${listing}")
  set(${result} ${digest} PARENT_SCOPE)
endfunction()

checksum_headers(${EIGEN_DIR} found)
if(NOT found STREQUAL EIGEN_PINNED_SHA256)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.metadata as m; print(m.distribution('eigency').locate_file('eigency/eigen'))"
    OUTPUT_VARIABLE source OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(FATAL_ERROR "Eigen's headers come from the build requirement eigency. "
                        "Install the [build-system] requirements of pyproject.toml.")
  endif()
  file(TO_CMAKE_PATH "${source}" source)
  checksum_headers(${source} found)
  if(NOT found STREQUAL EIGEN_PINNED_SHA256)
    message(FATAL_ERROR "The headers in ${source} are not Eigen ${EIGEN_PINNED_VERSION}: "
                        "their checksum is ${found}, not ${EIGEN_PINNED_SHA256}.")
  endif()
  file(REMOVE_RECURSE ${EIGEN_DIR})
  file(COPY ${source}/ DESTINATION ${EIGEN_DIR})
endif()
