# An application's project. It takes Tilewright from the git URL REPOSITORY, or else as installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tilewright GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(tilewright)
else()
  find_package(tilewright 0.1 REQUIRED)
endif()

add_executable(application ${SOURCE})
target_link_libraries(application PRIVATE tilewright::tilewright)
