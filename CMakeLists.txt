cmake_minimum_required(VERSION 3.16)
project(cudrv VERSION 0.1.0 LANGUAGES C)
